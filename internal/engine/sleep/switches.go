package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// commandLimit is how long a command, a BMC or the cluster may take to answer.
const commandLimit units.Seconds = 60

// A node names itself, so only a name that cannot pass for an option, or change an
// address's meaning, goes into a command.
var plainName = regexp.MustCompile(`^\w[\w.-]*$`)

// switches turn one node off and on. A command comes before the BMC.
type switches struct {
	off, on func(context.Context) error
	// bmc may be nil.
	bmc      bmc.Client
	protocol scheduler.Source
}

func checkSwitches(s configs.Sleep) error {
	switch {
	case s.BMC == "" && len(s.PowerOn) == 0:
		return errors.New("sleep: there is no way to wake a node; give sleep.power_on and sleep.power_off, or sleep.bmc")
	case s.BMC == "" && len(s.PowerOff) == 0:
		return errors.New("sleep: there is no way to shut a node down; give sleep.power_off")
	}
	_, err := newSwitches(s, "node")
	return err
}

// newSwitches looks for the programs each time, so that no node is shut down once the
// one that would wake it has gone.
func newSwitches(s configs.Sleep, node string) (w switches, err error) {
	names := strings.NewReplacer("{node}", node, "{short}", short(node))
	if s.BMC != "" {
		config := bmc.Config{Address: names.Replace(s.BMC), CredentialsFile: s.BMCCredentialsFile, CAFile: s.BMCCAFile, Insecure: s.BMCInsecure}
		if w.bmc, err = bmc.New(config); err != nil {
			return w, fmt.Errorf("sleep.bmc: %w", err)
		}
		w.off, w.on, w.protocol = w.bmc.Shutdown, w.bmc.PowerOn, scheduler.Source(config.Protocol())
	}
	use := func(key string, words []string, as *func(context.Context) error) error {
		if len(words) == 0 {
			return nil
		}
		program, err := exec.LookPath(words[0])
		if err != nil {
			return fmt.Errorf("%s: %w; name a program that this user can run", key, err)
		}
		args := make([]string, len(words)-1)
		for i, word := range words[1:] {
			args[i] = names.Replace(word)
		}
		if slices.Equal(args, words[1:]) {
			args = append(args, node)
		}
		*as = func(ctx context.Context) error { return execute(ctx, key, program, args) }
		return nil
	}
	err = cmp.Or(use("sleep.power_on", s.PowerOn, &w.on), use("sleep.power_off", s.PowerOff, &w.off))
	return w, err
}

func execute(ctx context.Context, key, program string, args []string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "RHEOSTAT_") })
	// Ctrl-C must not reach a command that is switching a node.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	output, err := cmd.CombinedOutput()
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return nil
	}
	return fmt.Errorf("%s failed (%w): %.300q", key, cmp.Or(ctx.Err(), err), strings.TrimSpace(string(output)))
}

func (w switches) confirmOff(ctx context.Context) error {
	on, err := w.bmc.IsOn(ctx)
	if err == nil && on {
		return errors.New("its agent has stopped, but its BMC says that it is still on")
	}
	return err
}
