// Package supervisor runs one task in a process of its own that outlives the
// scheduler. [Main] is that process, and a [Handle] the scheduler's side of it.
package supervisor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rheostat-sched/rheostat/internal/plumbing/proctree"
	"github.com/rheostat-sched/rheostat/units"
)

// Spec is what a supervisor is to run.
type Spec struct {
	Format int `json:"format"`
	// Dir is the attempt's directory, and WorkDir where the command runs.
	Dir     string   `json:"dir"`
	WorkDir string   `json:"work_dir"`
	Command []string `json:"command"`
	Env     []string `json:"env"`
	// Grace is the time from SIGTERM to SIGKILL.
	Grace time.Duration `json:"grace"`
	// Remove is set if Command is the client of a container engine. It removes the
	// container, which killing the client does not.
	Remove []string `json:"remove,omitempty"`
}

// A supervisor inherits its Spec on standard input, and two more files.
const (
	lockFD = 3 + iota
	// reportFD repeats each Status for a scheduler that is still there to read it.
	reportFD
)

// The signals that ask a supervisor to end its task. Both end a supervisor that
// is not yet listening, and so has started nothing.
const (
	stopSignal  = syscall.SIGTERM
	abortSignal = syscall.SIGQUIT
)

// Main supervises a task, and returns when none of its processes is left.
func Main() error {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, stopSignal, abortSignal)
	syscall.CloseOnExec(lockFD)
	syscall.CloseOnExec(reportFD)

	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil || spec.Format != Format || len(spec.Command) == 0 {
		return errors.New("this command is for 'rheostat run' of the same version to call")
	}
	report := json.NewEncoder(os.NewFile(reportFD, "report"))
	status := Status{Format: Format, PID: os.Getpid(), Started: time.Now()}
	// Written first, so that an attempt with no status is known never to have run.
	if err := status.write(spec.Dir); err != nil {
		_ = report.Encode(Status{Error: err.Error()})
		return err
	}
	if tree, err := spec.start(); err != nil {
		status.Ended, status.Error = time.Now(), err.Error()
	} else {
		_ = report.Encode(status)
		status.await(&spec, tree, signals)
	}
	status.CPU = cpuTime(syscall.RUSAGE_SELF) + cpuTime(syscall.RUSAGE_CHILDREN)
	_ = report.Encode(status)
	return status.write(spec.Dir)
}

func (s *Spec) start() (*proctree.Tree, error) {
	// An engine's helpers are meant to outlive its client.
	if s.Remove == nil {
		if err := proctree.AdoptOrphans(); err != nil {
			return nil, fmt.Errorf("cannot keep track of the task's processes: %w", err)
		}
	}
	cmd := exec.Command(s.Command[0], s.Command[1:]...)
	cmd.Dir, cmd.Env = s.WorkDir, s.Env
	// In a group of its own, a task's "kill 0" spares the supervisor.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdout, outErr := os.Create(filepath.Join(s.Dir, Stdout))
	stderr, errErr := os.Create(filepath.Join(s.Dir, Stderr))
	if err := errors.Join(outErr, errErr); err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	return proctree.Start(cmd)
}

// await waits for the command, ends it if told to, and then ends what it left behind.
func (s *Status) await(spec *Spec, tree *proctree.Tree, signals <-chan os.Signal) {
	var grace <-chan time.Time
	for s.Ended.IsZero() {
		select {
		case sig := <-signals:
			if sig == abortSignal {
				tree.Signal(syscall.SIGKILL)
				grace = nil
			} else if !s.Stopped {
				tree.Signal(syscall.SIGTERM)
				grace = time.After(spec.Grace)
			}
			s.Stopped = true
		case <-grace:
			tree.Signal(syscall.SIGKILL)
			grace = nil
		case exit := <-tree.Exited:
			if s.Ended, s.Exit = time.Now(), exit.ExitStatus(); exit.Signaled() {
				s.Signal = unix.SignalName(exit.Signal())
			}
		}
	}
	if grace != nil {
		// The shell dies of SIGTERM at once, but the programs under it keep their grace.
		awaitEmpty(tree, grace, signals)
		s.Ended = time.Now()
	}
	if !tree.Kill() {
		s.Error = "some of its processes could not be killed"
	}
	if s.Stopped || s.Signal != "" {
		RemoveContainer(spec)
	}
}

func awaitEmpty(tree *proctree.Tree, deadline <-chan time.Time, signals <-chan os.Signal) {
	for {
		select {
		case <-tree.Empty:
			return
		case <-deadline:
			return
		case sig := <-signals:
			if sig == abortSignal {
				return
			}
		}
	}
}

// RemoveContainer ends the container of a task that has one.
func RemoveContainer(spec *Spec) {
	if spec.Remove == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, spec.Remove[0], spec.Remove[1:]...)
	cmd.Env = spec.Env
	_ = cmd.Run() // It fails for a container that has removed itself.
}

func cpuTime(who int) units.Seconds {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage) // It fails only for a bad argument.
	return units.SecondsOf(time.Duration(usage.Utime.Nano() + usage.Stime.Nano()))
}
