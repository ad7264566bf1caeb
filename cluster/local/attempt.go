package local

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/output"
	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/internal/plumbing/proctree"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// attempt is a launch that has not been reported as ended.
type attempt struct {
	scheduler.Launch
	// begun is called when its task has started, or never will.
	begun func()
	// stopped is set once it has been asked to end.
	stopped atomic.Bool
	// gpus are those that it holds. The cluster's lock guards writing them.
	gpus []string

	// mu is held while its supervisor is started, so that no stop can fall between.
	mu     sync.Mutex
	handle *supervisor.Handle
}

func (a *attempt) stop(how func(*supervisor.Handle)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stopped.Store(true); a.handle != nil {
		how(a.handle)
	}
}

// start does nothing if the attempt has been stopped.
func (a *attempt) start(command []string, spec supervisor.Spec) (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.stopped.Load() {
		a.handle, err = supervisor.Start(command, spec)
	}
	return err
}

// track runs an attempt's life in the background. The caller holds c.mu.
func (c *Cluster) track(a *attempt, life func(*attempt) scheduler.Update) {
	c.attempts[a.Attempt] = a
	c.starting.Add(1)
	a.begun = sync.OnceFunc(c.starting.Done)
	c.live.Go(func() {
		defer a.begun()
		update := life(a)
		update.Attempt = a.Attempt
		c.change(func() {
			delete(c.attempts, a.Attempt)
			c.release(a.Launch)
			c.post(update)
		})
	})
}

func (c *Cluster) release(l scheduler.Launch) {
	c.allocator.Release(c.framework, c.agent, allocator.Amount{Unreserved: l.Take})
}

func (c *Cluster) launch(l scheduler.Launch) {
	if c.attempts[l.Attempt] != nil {
		c.release(l)
		return
	}
	c.track(&attempt{Launch: l}, c.start)
}

// adopt takes over an attempt that an earlier scheduler launched.
func (c *Cluster) adopt(l scheduler.Launch) (a *attempt, err error) {
	a = &attempt{Launch: l}
	// The node has no watts to take.
	a.Take.Watts = 0
	if a.gpus, err = assignedGPUs(c.run.OutputDir(l.Attempt)); err == nil || c.run.Stopping {
		a.handle, err = supervisor.Adopt(c.run.OutputDir(l.Attempt), c.marker(l.Attempt))
	}
	return a, err
}

// kill stops an attempt. What became of one that is not tracked is on disk.
func (c *Cluster) kill(id scheduler.AttemptID) {
	a := cmp.Or(c.attempts[id], &attempt{Launch: scheduler.Launch{Attempt: id}})
	if a.stopped.Store(true); c.attempts[id] == nil {
		c.track(a, c.rediscover)
	}
	// Do must not wait for a supervisor that is being started.
	go a.stop((*supervisor.Handle).Stop)
}

func (c *Cluster) start(a *attempt) scheduler.Update {
	if err := c.assignGPUs(a); err != nil {
		return c.verdict(a, supervisor.Status{Error: err.Error()})
	}
	spec, err := c.spec(a)
	if err != nil {
		return scheduler.Update{State: scheduler.Failed, Message: err.Error()}
	}
	// The flag shows in ps. Coming first, it also stops a test binary that was
	// taken for the program from running its tests again.
	err = a.start([]string{c.config.Executable, "--attempt=" + c.run.Key(a.Attempt), SupervisorCommand}, spec)
	switch {
	case errors.Is(err, supervisor.ErrRepeated):
		return c.rediscover(a)
	case err != nil:
		return c.verdict(a, supervisor.Status{Error: err.Error()})
	case a.handle == nil:
		return c.verdict(a, supervisor.Status{})
	}
	return c.follow(a)
}

// rediscover follows an attempt that was launched earlier, if it ever was.
func (c *Cluster) rediscover(a *attempt) scheduler.Update {
	handle, err := supervisor.Adopt(c.run.OutputDir(a.Attempt), c.marker(a.Attempt))
	if err != nil {
		return c.verdict(a, supervisor.Status{Error: err.Error()})
	}
	a.mu.Lock()
	if a.handle = handle; a.stopped.Load() {
		handle.Stop()
	}
	a.mu.Unlock()
	return c.follow(a)
}

// follow reports that an attempt runs, and returns its final update.
func (c *Cluster) follow(a *attempt) scheduler.Update {
	key, metered, seen := c.run.Key(a.Attempt), c.metered(a), false
	running := func(status supervisor.Status) {
		c.change(func() {
			c.post(scheduler.Update{Attempt: a.Attempt, State: scheduler.Running, At: c.run.At(status.Started)})
		})
	}
	status := a.handle.Wait(c.following, func(status supervisor.Status) {
		if seen = true; metered && c.config.Started != nil {
			c.config.Started(key, status.PID, a.gpus)
		}
		running(status)
		a.begun()
	})
	if c.following.Err() != nil {
		return scheduler.Update{}
	}
	if !seen && !status.Started.IsZero() && status.Error == "" {
		running(status)
	}
	if !status.Started.IsZero() && status.Ended.IsZero() {
		c.clearOrphans(a)
	}
	endedUnseen := metered && a.Task.Image == "" && !status.Ended.IsZero() && !status.Started.IsZero()
	if (seen && metered || endedUnseen) && c.config.Exited != nil {
		c.config.Exited(key, status.CPU)
	}
	return c.verdict(a, status)
}

// metered reports whether a power agent can find all of an attempt's processes.
// It knows Docker's containers, and would take any other for a task that idles.
func (c *Cluster) metered(a *attempt) bool {
	if a.Task == nil || a.Task.Image == "" {
		return a.Task != nil
	}
	engine, err := c.engine.get(a.Task)
	return err == nil && engine.isDocker()
}

// marker is the entry in the environment by which an attempt's processes are known.
func (c *Cluster) marker(id scheduler.AttemptID) string {
	return cluster.KeyVariable + "=" + c.run.Key(id)
}

// clearOrphans does the work of a supervisor that was killed.
func (c *Cluster) clearOrphans(a *attempt) {
	proctree.KillOrphans(c.marker(a.Attempt))
	if a.Task != nil {
		if spec, err := c.spec(a); err == nil {
			supervisor.RemoveContainer(&spec)
		}
	}
}

// verdict turns an attempt's last status into its final update.
func (c *Cluster) verdict(a *attempt, s supervisor.Status) scheduler.Update {
	switch {
	case s.Unreadable:
		return scheduler.Update{State: scheduler.Lost, OutcomeUnknown: true, Message: "how it ended is not known: " + s.Error}
	case s.Started.IsZero() && a.stopped.Load():
		return scheduler.Update{State: scheduler.Killed, Message: "killed before it started"}
	case s.Started.IsZero():
		return scheduler.Update{State: scheduler.Lost, Message: "never started: " + cmp.Or(s.Error, "the scheduler stopped first")}
	case s.Ended.IsZero():
		return scheduler.Update{State: scheduler.Lost, Message: "its supervisor was killed, or the machine restarted"}
	}
	u := scheduler.Update{State: scheduler.Failed, At: c.run.At(s.Ended), Message: fmt.Sprint("exit status ", s.Exit)}
	if s.Signal != "" {
		u.Message = "ended by " + s.Signal
	}
	switch u.Message = cmp.Or(s.Error, u.Message); {
	case s.Stopped:
		u.State = scheduler.Killed
	case s.Exit == 0 && s.Error == "":
		u.State, u.Message = scheduler.Finished, ""
	default:
		u.Message += outputTail(c.run.OutputDir(a.Attempt))
	}
	return u
}

// outputTail returns the end of a task's stderr, or else of its stdout, to follow a message.
func outputTail(dir string) string {
	for _, name := range []string{supervisor.Stderr, supervisor.Stdout} {
		if lines := output.LastLines(readEnd(filepath.Join(dir, name))); len(lines) > 0 {
			return ": " + strings.Join(lines, " | ")
		}
	}
	return ""
}

// readEnd returns nothing for a file that cannot be read.
func readEnd(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil
	}
	end := make([]byte, min(info.Size(), output.Window))
	n, _ := file.ReadAt(end, info.Size()-int64(len(end)))
	return end[:n]
}
