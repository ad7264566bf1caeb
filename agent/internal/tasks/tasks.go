// Package tasks tells whether a run still has tasks on this machine. It needs no
// history, so it works as well in a process that has only just started.
package tasks

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/cluster"
)

const (
	// RecoveryTimeout is Mesos's default for how long tasks outlive their Mesos agent.
	RecoveryTimeout = 15 * time.Minute
	askTimeout      = 2 * time.Second
)

// Finder looks for the tasks of one run at a time. It is not safe for concurrent use.
type Finder struct {
	// Proc stands for /proc, which is the default.
	Proc string
	// Mesos, if not nil, also knows of tasks that have no process yet, or none in sight.
	Mesos *mesosagent.Client
	// SlurmNode, if not empty, is the one Slurm node whose jobs count.
	SlurmNode string

	run string
	// pid is the last process found. It is tried first, which spares a search.
	pid string
	// assumeUntil is how long tasks are taken to live while Mesos does not answer.
	assumeUntil time.Time
}

// Live reports whether any task of a run is running or about to. Where that cannot
// be told it says yes, for a bounded time.
func (f *Finder) Live(ctx context.Context, run string) bool {
	if run != f.run {
		f.run, f.pid, f.assumeUntil = run, "", time.Now().Add(RecoveryTimeout)
	}
	found, hiddenExecutor := f.search()
	if found || f.Mesos == nil {
		return found || hiddenExecutor
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	ids, err := f.Mesos.Tasks(ctx)
	if err != nil {
		// Once a process has been found, the run's tasks are known to be in sight.
		return hiddenExecutor || f.pid == "" && time.Now().Before(f.assumeUntil)
	}
	f.assumeUntil = time.Time{}
	if found = slices.ContainsFunc(ids, func(id string) bool { return strings.HasPrefix(id, run+".") }); found {
		f.assumeUntil = time.Now().Add(RecoveryTimeout)
	}
	return found
}

// search looks for a process of the run, and for a Mesos executor whose run it may not read.
func (f *Finder) search() (found, hiddenExecutor bool) {
	if f.pid != "" {
		if found, _ := f.inspect(f.pid); found {
			return true, false
		}
	}
	entries, _ := os.ReadDir(cmp.Or(f.Proc, "/proc"))
	for _, entry := range entries {
		if pid := entry.Name(); '0' <= pid[0] && pid[0] <= '9' {
			found, hidden := f.inspect(pid)
			if found {
				f.pid = pid
				return true, false
			}
			hiddenExecutor = hiddenExecutor || hidden
		}
	}
	return false, hiddenExecutor
}

// inspect knows a task by its key, RUN.TASK.TRY. A Mesos executor and a local
// supervisor have it too, and they span a task that clears its environment.
func (f *Finder) inspect(pid string) (found, hiddenExecutor bool) {
	dir := cmp.Or(f.Proc, "/proc") + "/" + pid
	environ, err := os.ReadFile(dir + "/environ")
	command, _ := os.ReadFile(dir + "/cmdline")
	words := "\x00" + string(environ) + "\x00" + string(command)
	found = slices.ContainsFunc([]string{cluster.KeyVariable, "MESOS_EXECUTOR_ID", "--attempt"}, func(name string) bool {
		return strings.Contains(words, "\x00"+name+"="+f.run+".")
	})
	program, _, _ := strings.Cut(string(command), "\x00")
	isExecutor := strings.HasSuffix(program, "mesos-executor") || strings.HasSuffix(program, "mesos-docker-executor")
	return found, isExecutor && errors.Is(err, fs.ErrPermission)
}
