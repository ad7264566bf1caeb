package agentcmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/plumbing/proctree"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Measure returns the measure command.
func Measure() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "measure [-- COMMAND]",
		Short: "Show this machine's watts, or a command's joules",
		Long: "Measures the whole machine for a time, or while COMMAND runs. The command's own share,\n" +
			"above idle, is worked out from its CPU time and GPUs. With --json its output goes to standard error.",
		Example: "  rheostat measure --for 5s\n  rheostat measure --json -- make -j8",
		RunE:    measure,
	}
	addSettings[agent.Metering](cmd)
	cmd.Flags().String("for", "2s", "how long to measure, with no command")
	cmd.Flags().Bool("json", false, "print JSON, and nothing else, on standard output")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// result is what measure prints.
type result struct {
	agent.Measurement
	// Command is the command's share of the joules, and Status its exit status.
	Command *units.Joules `json:"command_joules,omitempty"`
	Status  *int          `json:"exit_status,omitempty"`
}

func length(cmd *cobra.Command) (units.Seconds, error) {
	seconds, err := input.ParseSeconds(cmd.Flag("for").Value.String())
	if err != nil {
		return 0, fault.Inputf("--for: %w", err)
	}
	if seconds < 0.1 {
		return 0, fault.Inputf("--for: %v is too short to measure; give 0.1s or more", seconds)
	}
	return seconds, nil
}

func measure(cmd *cobra.Command, args []string) error {
	s, err := load(cmd)
	if err != nil {
		return err
	}
	seconds, err := length(cmd)
	if err != nil {
		return err
	}
	if len(args) > 0 && cmd.Flag("for").Changed {
		return fault.Inputf("give either --for or a command; a command is measured until it ends")
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	if !signal.Ignored(syscall.SIGHUP) {
		ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
		defer stop()
	}
	a, err := start(ctx, s, agent.Options{Role: agent.Observer})
	if err != nil {
		return err
	}
	defer a.Close()

	node, _ := a.Node(ctx)
	for _, warning := range node.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
	}
	asJSON := cmd.Flag("json").Value.String() == "true"
	var r result
	var failure error
	work := func() { wait.For(ctx, seconds.Duration()) }
	if len(args) > 0 {
		stdout := os.Stdout
		if asJSON {
			stdout = os.Stderr
		}
		work = func() { r.Status, failure = runAsTask(ctx, a, args, stdout) }
	}
	// An interrupted measurement is still shown.
	if r.Measurement, err = a.Measure(context.WithoutCancel(ctx), work); err != nil || (failure != nil && r.Status == nil) {
		return errors.Join(failure, err)
	}
	if r.TasksUnknown != "" {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning: the command's own share is not known:", r.TasksUnknown)
	} else if r.Status != nil {
		r.Command = &r.Tasks
	}
	if ctx.Err() != nil {
		failure = fault.ErrInterrupted
	}
	if asJSON {
		return errors.Join(json.NewEncoder(cmd.OutOrStdout()).Encode(r), failure)
	}
	return errors.Join(r.print(cmd.OutOrStdout()), failure)
}

// runAsTask returns no status for a command that could not be started. When ctx ends,
// all its processes get SIGTERM, and after a grace SIGKILL. It stays in our process
// group, where it can use the terminal.
func runAsTask(ctx context.Context, a *agent.Agent, args []string, stdout *os.File) (status *int, err error) {
	const key, grace = "command", 5 * time.Second
	child := exec.Command(args[0], args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, stdout, os.Stderr
	tree, err := startTree(child)
	if err != nil {
		return nil, fault.Input(err)
	}
	a.TaskStarted(key, child.Process.Pid, strings.Split(os.Getenv("CUDA_VISIBLE_DEVICES"), ","))
	defer func() { a.TaskExited(key, units.SecondsOf(tree.CPU())) }()
	select {
	case exit := <-tree.Exited:
		if ctx.Err() == nil {
			return new(exit.ExitStatus()), exitError(args[0], exit)
		}
		tree.Exited <- exit
	case <-ctx.Done():
	}
	tree.Signal(syscall.SIGTERM)
	select {
	case <-tree.Empty:
	case <-time.After(grace):
		if !tree.Kill() {
			return nil, fmt.Errorf("%s: some of its processes could not be killed", args[0])
		}
	}
	return new((<-tree.Exited).ExitStatus()), nil
}

func startTree(cmd *exec.Cmd) (*proctree.Tree, error) {
	if err := proctree.AdoptOrphans(); err != nil {
		return nil, fmt.Errorf("cannot keep track of the command's processes: %w", err)
	}
	return proctree.Start(cmd)
}

func exitError(name string, exit syscall.WaitStatus) error {
	switch {
	case exit.Signaled():
		return fmt.Errorf("%s: signal: %v", name, exit.Signal())
	case exit.ExitStatus() != 0:
		return fmt.Errorf("%s: exit status %d", name, exit.ExitStatus())
	}
	return nil
}

func (r result) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	source := fmt.Sprintf("%s (%s, not the wall socket)", r.Source, scheduler.Meter{Domains: r.Domains}.Scope())
	if slices.Contains(r.Domains, scheduler.DomainNode) {
		source = string(r.Source) + " (the whole node; rest is what its other zones leave out)"
	} else if r.Source == scheduler.SourceModel {
		source = "model (an estimate from CPU use, not a measurement)"
	}
	fmt.Fprintf(w, "power\t%v\nenergy\t%v in %v\n", r.Watts, r.Joules, r.Seconds)
	if r.Command != nil {
		fmt.Fprintf(w, "command\t%v of that, above idle\n", *r.Command)
	}
	fmt.Fprintf(w, "source\t%s\n", source)
	for _, zone := range slices.Sorted(maps.Keys(r.Zones)) {
		fmt.Fprintf(w, "  %s\t%v\n", zone, r.Zones[zone])
	}
	return w.Flush()
}
