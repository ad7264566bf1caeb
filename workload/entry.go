package workload

import (
	"errors"
	"fmt"
	"math"
	"path"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

// begin returns the next entry, with its defaults. It is reused, to spare an
// allocation a row.
func (b *builder) begin() *entry {
	b.entry = entry{Task: Task{Inst: 1}, Truth: Truth{Duration: units.Never, Sensitivity: 1}, draw: -1}
	return &b.entry
}

// addNode adds an entry of a JSON or YAML list.
func (b *builder) addNode(node tree.Node) error {
	e := b.begin()
	if node.Kind != tree.Map {
		return b.finish(node.Line, fmt.Errorf("expected fields such as name and cpu, found %v", node.Kind))
	}
	var seen uint64
	var first error
	// Reading on after a mistake finds the task's name for the message.
	for _, item := range node.Items {
		i, err := findField(item.Key)
		switch {
		case err != nil:
		case seen&(1<<i) != 0:
			err = fmt.Errorf("%s is there twice; remove one", fields[i].name)
		case item.Kind != tree.Null:
			seen |= 1 << i
			err = input.About(fields[i].name, fields[i].set(e, item))
		}
		if first == nil {
			first = input.At(item.Line, err)
		}
	}
	return b.finish(node.Line, first)
}

// finish checks and adds the current entry, unless reading it gave an error.
// An error says which task it is about.
func (b *builder) finish(line int, err error) error {
	e := &b.entry
	subject := e.Name
	if err == nil {
		err = e.complete(b.opts.Simulated)
	}
	if err == nil {
		err = b.add(e.Task, e.Truth)
	}
	if err == nil {
		return nil
	}
	if subject != "" {
		subject = fmt.Sprintf(" (%.40q)", subject)
	}
	return input.At(line, input.About(fmt.Sprintf("task %d%s", len(b.Tasks)+1, subject), err))
}

func (e *entry) complete(simulated bool) error {
	if e.Name == "" {
		e.Name = e.impliedName()
	}
	// Names that look the same are one kind of task, however their accents are coded.
	e.Name = norm.NFC.String(e.Name)
	if err := e.completeTruth(); err != nil {
		return err
	}
	if !simulated {
		return Check(e.Task)
	}
	if e.Duration == units.Never {
		return errors.New("duration is missing; the simulator needs the true run time, as in duration: 90s")
	}
	return checkRequest(e.Task)
}

// impliedName is "minife" for the image "someone/minife:v5" or the command "./minife -n 3".
func (e *entry) impliedName() string {
	if image, _, _ := strings.Cut(path.Base(e.Image), ":"); e.Image != "" && image != "" {
		return strings.TrimSuffix(image, "@sha256")
	}
	for program := range strings.FieldsSeq(e.Cmd) {
		if !strings.Contains(program, "=") {
			return path.Base(program)
		}
	}
	return "task"
}

func (e *entry) completeTruth() error {
	switch {
	case e.Sensitivity > 1:
		return fmt.Errorf("sensitivity: %v is above 1; give from 0 (never slowed) to 1 (compute-bound)", e.Sensitivity)
	case e.Sensitivity != 1 && e.Response != nil:
		return errors.New("response takes the place of sensitivity; remove one")
	case e.draw >= 0:
		e.Phases = []Phase{{e.Duration, e.draw}}
		return nil
	case len(e.Phases) == 0:
		e.Phases = nil
		return nil
	}
	var sum units.Seconds
	for _, phase := range e.Phases {
		sum += phase.Duration
	}
	if e.Duration != units.Never && math.Abs(float64(e.Duration-sum)) > 0.001 {
		return fmt.Errorf("duration: %v differs from the %v that the phases of draw add up to; remove it", e.Duration, sum)
	}
	e.Duration = sum
	return checkTime("draw", sum)
}
