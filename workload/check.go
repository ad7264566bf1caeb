package workload

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	maxNameBytes = 256
	// Linux passes a program no argument or variable longer than this.
	maxArgumentBytes = 128<<10 - 1
	maxAmount        = 1e12
	maxRetries       = 1_000_000
	maxPriority      = 1_000_000_000
)

// Check returns what is wrong with a task that is to run on a real cluster, or
// nil. [Read] and [Parse] have checked theirs.
func Check(t Task) error {
	if strings.TrimSpace(t.Cmd) == "" && t.Image == "" {
		return errors.New("cmd is missing; give a shell command or an image, or simulate the run with --master sim")
	}
	if t.Dir != "" && t.Cmd == "" {
		return errors.New("dir needs a cmd, since an image's own command runs in its own directory")
	}
	return checkRequest(t)
}

func checkRequest(t Task) error {
	if err := checkAmounts(t); err != nil {
		return err
	}
	switch {
	case t.Name == "":
		return errors.New("name is missing; say what kind of task this is")
	case t.CPU < 0.001:
		return errors.New("cpu is missing or 0; give the cores that one instance needs, at least 0.001")
	case t.RAM < 0.001:
		return errors.New("ram is missing or 0; give the memory that one instance needs, such as 512MiB")
	case t.GPUs != float64(int64(t.GPUs)):
		return fmt.Errorf("gpus: %v is not a whole number; a GPU cannot be shared", t.GPUs)
	case t.Inst < 1 || t.Inst > maxInstances:
		return fmt.Errorf("inst: %d is out of range; give from 1 to %d instances", t.Inst, maxInstances)
	case t.Nodes < 0 || t.Nodes > maxInstances/t.Inst:
		return fmt.Errorf("nodes: %d is out of range; give from 1 to %d", t.Nodes, maxInstances/t.Inst)
	case t.Retries < 0 || t.Retries > maxRetries:
		return fmt.Errorf("retries: %d is out of range; give from 0 to %d", t.Retries, maxRetries)
	case t.Priority < -maxPriority || t.Priority > maxPriority:
		return fmt.Errorf("priority: %d is out of range; give from -%d to %[2]d", t.Priority, maxPriority)
	case strings.HasPrefix(t.Image, "-") || strings.ContainsFunc(t.Image, unicode.IsSpace):
		return fmt.Errorf("image: %.40q is not an image name; write it like debian:12", t.Image)
	}
	return checkTexts(t)
}

func checkAmounts(t Task) error {
	amounts := [...]struct {
		field string
		value float64
	}{
		{"cpu", t.CPU}, {"ram", float64(t.RAM)}, {"gpus", t.GPUs}, {"watts", float64(t.Watts)},
	}
	for _, amount := range amounts {
		if err := checkAmount(amount.value); err != nil {
			return input.About(amount.field, err)
		}
	}
	for class, watts := range t.ClassToWatts {
		if err := checkAmount(watts); err != nil {
			return input.About("class_to_watts: "+class, err)
		}
	}
	return cmp.Or(checkTime("estimate", t.Estimate), checkTime("timeout", t.Timeout), checkTime("submit", t.Submit),
		checkTime("max_delay", *cmp.Or(t.MaxDelay, new(units.Seconds))))
}

func checkTime(field string, time units.Seconds) error {
	if time >= 0 && time <= units.Longest {
		return nil
	}
	return fmt.Errorf("%s: %v seconds is out of range; give from 0 to 100 years", field, float64(time))
}

func checkAmount[T float64 | units.Watts](amount T) error {
	if amount >= 0 && amount <= maxAmount {
		return nil
	}
	return fmt.Errorf("%v is out of range; give from 0 to %v", float64(amount), maxAmount)
}

func checkTexts(t Task) error {
	labels := [...]struct{ field, text string }{{"name", t.Name}, {"job", t.Job}, {"host", t.Host}, {"class", t.Class}}
	for _, label := range labels {
		if len(label.text) > maxNameBytes || strings.ContainsFunc(label.text, unicode.IsControl) {
			return fmt.Errorf("%s: must be one line of at most %d bytes, with no control characters", label.field, maxNameBytes)
		}
	}
	if err := checkArgument(t.Cmd); err != nil {
		return input.About("cmd", err)
	}
	if err := checkArgument(t.Image); err != nil {
		return input.About("image", err)
	}
	if err := checkArgument(t.SubmitDir + t.Dir); err != nil {
		return input.About("dir", err)
	}
	for name, value := range t.Env {
		if name == "" || strings.Contains(name, "=") {
			return fmt.Errorf("env: %.40q cannot name a variable; use letters, digits and _", name)
		}
		if err := checkArgument(name + "=" + value); err != nil {
			return input.About(fmt.Sprintf("env: %.40q", name), err)
		}
	}
	return nil
}

func checkArgument(text string) error {
	if len(text) > maxArgumentBytes || strings.IndexByte(text, 0) >= 0 {
		return errors.New("must be under 128 KiB and hold no NUL; put it in a file")
	}
	return nil
}
