// Package proctree follows and ends all the processes that descend from a command.
// It reaps every child of this process, which can therefore have one tree at a time.
package proctree

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// Tree is a command and its descendants: after [AdoptOrphans], even those that lose their parent.
type Tree struct {
	// Exited gets the command's fate, and Empty is closed when no process is left.
	Exited chan syscall.WaitStatus
	Empty  chan struct{}

	pid int
	// older are this process's children from before the command, such as a shell
	// leaves it by exec. They are no part of the tree.
	older []int
	cpu   atomic.Int64
}

// Start starts a command, whose standard streams must be files or nil.
func Start(cmd *exec.Cmd) (*Tree, error) {
	t := &Tree{Exited: make(chan syscall.WaitStatus, 1), Empty: make(chan struct{})}
	if _, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil); !errors.Is(err, syscall.ECHILD) {
		t.older = t.members()
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	t.pid = cmd.Process.Pid
	go t.reap()
	return t, nil
}

func (t *Tree) reap() {
	defer close(t.Empty)
	for running := true; running || t.older == nil || len(t.members()) > 0; {
		var status syscall.WaitStatus
		var usage syscall.Rusage
		child, err := syscall.Wait4(-1, &status, 0, &usage)
		if errors.Is(err, syscall.ECHILD) {
			return
		}
		if !slices.Contains(t.older, child) {
			t.cpu.Add(usage.Utime.Nano() + usage.Stime.Nano())
		}
		if running && child == t.pid {
			t.Exited <- status
			running = false
		}
	}
}

// CPU returns the CPU time of the processes that have ended.
func (t *Tree) CPU() time.Duration { return time.Duration(t.cpu.Load()) }

// Signal signals each process once. One that has just ended is no error.
func (t *Tree) Signal(sig syscall.Signal) {
	strays := slices.DeleteFunc(t.members(), func(pid int) bool {
		group, _ := syscall.Getpgid(pid)
		return group == t.pid
	})
	_ = syscall.Kill(-t.pid, sig) // The command may lead no group.
	for _, pid := range strays {
		_ = syscall.Kill(pid, sig)
	}
}

// Kill kills until nothing is left, since a process may fork meanwhile. It reports
// false if it gives up on some that run as another user or are stuck in the kernel.
func (t *Tree) Kill() bool {
	_ = syscall.Kill(-t.pid, syscall.SIGKILL)
	giveUp := time.After(30 * time.Second)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-t.Empty:
			return true
		case <-giveUp:
			return false
		case <-time.After(pause):
			t.Signal(syscall.SIGKILL)
		}
	}
}

// members returns the processes, parents before their children.
func (t *Tree) members() []int {
	children := map[int][]int{}
	eachProcess(func(p *process.Process) {
		if parent, err := p.Ppid(); err == nil && !slices.Contains(t.older, int(p.Pid)) {
			children[int(parent)] = append(children[int(parent)], int(p.Pid))
		}
	})
	found := []int{os.Getpid()}
	for i := 0; i < len(found); i++ {
		parent := found[i]
		found = append(found, children[parent]...)
		delete(children, parent)
	}
	return found[1:]
}

func eachProcess(visit func(*process.Process)) {
	pids, _ := process.Pids() // Without a list, the process group is still signalled.
	for _, pid := range pids {
		visit(&process.Process{Pid: pid})
	}
}

// KillOrphans ends the processes of a tree whose reaper was itself killed. Nothing
// but a NAME=value in their environment tells them from others then.
func KillOrphans(variable string) {
	for found, tries := true, 100; found && tries > 0; tries-- {
		found = false
		eachProcess(func(p *process.Process) {
			if env, _ := p.Environ(); slices.Contains(env, variable) && int(p.Pid) != os.Getpid() {
				found = p.Kill() == nil || found
			}
		})
	}
}
