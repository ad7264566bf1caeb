package supervisor

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/shirou/gopsutil/v3/process"
)

// tree is a task's command and all that descends from the supervisor.
type tree struct {
	// group is the command's pid, and so its process group.
	group int
	// exited gets the command's fate, and empty is closed when no child is left.
	exited chan syscall.WaitStatus
	empty  chan struct{}
}

// watchTree reaps every child, which adds its CPU time to the supervisor's account.
func watchTree(pid int) *tree {
	t := &tree{pid, make(chan syscall.WaitStatus, 1), make(chan struct{})}
	go func() {
		defer close(t.empty)
		for {
			var status syscall.WaitStatus
			child, err := syscall.Wait4(-1, &status, 0, nil)
			if child == pid {
				t.exited <- status
				pid = 0
			} else if errors.Is(err, syscall.ECHILD) {
				return
			}
		}
	}()
	return t
}

// signal signals each process once. One that has just ended is no error.
func (t *tree) signal(sig syscall.Signal) {
	strays := slices.DeleteFunc(descendants(), func(pid int) bool {
		group, _ := syscall.Getpgid(pid)
		return group == t.group
	})
	_ = syscall.Kill(-t.group, sig)
	for _, pid := range strays {
		_ = syscall.Kill(pid, sig)
	}
}

func (t *tree) awaitEmpty(deadline <-chan time.Time, signals <-chan os.Signal) {
	for {
		select {
		case <-t.empty:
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

// clear kills until nothing is left, since a process may fork as it is hunted.
// It gives up on those that run as another user or are stuck in the kernel.
func (t *tree) clear() bool {
	_ = syscall.Kill(-t.group, syscall.SIGKILL)
	giveUp := time.After(30 * time.Second)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		select {
		case <-t.empty:
			return true
		case <-giveUp:
			return false
		case <-time.After(pause):
			t.signal(syscall.SIGKILL)
		}
	}
}

func descendants() []int {
	children := map[int][]int{}
	eachProcess(func(p *process.Process) {
		if parent, err := p.Ppid(); err == nil {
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

// KillOrphans ends the processes of a task whose supervisor was itself killed.
// Nothing but a NAME=value in their environment tells them from others then.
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
