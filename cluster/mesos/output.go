package mesos

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent/calls"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/output"
	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// maxOutput is how much of the end of each file is fetched.
	maxOutput = 8 << 20
	// maxWaiting sandboxes may wait for the fetchers.
	maxWaiting, fetchers = 16384, 4
	// maxShown failures have their last lines shown, and as many fetches their errors.
	maxShown = 20
)

// sandbox is the place of an attempt that has ended.
type sandbox struct {
	attempt         scheduler.AttemptID
	label, endpoint string
	failed          bool
	// mayBeEmpty is set if the agent ended the attempt, perhaps before it began.
	mayBeEmpty bool
}

// fetcher copies tasks' output from their Mesos agents into the run directory.
type fetcher struct {
	client    *wire.Client
	run       cluster.Run
	framework string

	waiting         chan sandbox
	cancel          context.CancelFunc
	workers         sync.WaitGroup
	tails, failures atomic.Int64
}

func newFetcher(client *wire.Client, run cluster.Run, framework string) *fetcher {
	ctx, cancel := context.WithCancel(context.Background())
	f := &fetcher{client: client, run: run, framework: framework, waiting: make(chan sandbox, maxWaiting), cancel: cancel}
	for range fetchers {
		f.workers.Go(func() {
			for box := range f.waiting {
				if err := f.fetch(ctx, box); err != nil {
					f.tell(&f.failures, fmt.Sprintf("cannot fetch the output of %s from %s: %v", box.label, box.endpoint, err))
				}
			}
		})
	}
	return f
}

// fetchOutput queues the sandbox of an attempt that has ended, if it is wanted.
func (d *Driver) fetchOutput(id scheduler.AttemptID, a *attempt, status *api.TaskStatus) {
	n := d.roster.byAgent[a.agent]
	if n == nil || n.endpoint == "" || a.state == scheduler.Lost || status.GetState() == api.TASK_ERROR || d.run.Dir == "" {
		return
	}
	mayHaveTimedOut := a.state == scheduler.Killed && a.task.Timeout > 0
	failed := a.state == scheduler.Failed
	if d.settings.FetchOutput != "all" && (d.settings.FetchOutput == "none" || !failed && !mayHaveTimedOut) {
		return
	}
	select {
	case d.outputs.waiting <- sandbox{id, id.Task.Label(a.task.Name), n.endpoint, failed, status.GetSource() == api.SOURCE_AGENT}:
	default:
		d.warnOnce("output", "tasks end faster than their output can be fetched; some stays in the agents' sandboxes")
	}
}

// finish waits for the fetches that are queued, but no longer than patience.
func (f *fetcher) finish(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	context.AfterFunc(ctx, f.cancel)
	close(f.waiting)
	f.workers.Wait()
}

func (f *fetcher) fetch(ctx context.Context, box sandbox) error {
	var tail []string
	dir := f.run.OutputDir(box.attempt)
	for _, name := range []string{"stderr", "stdout"} {
		text, err := f.read(ctx, box, name)
		if box.mayBeEmpty && wire.Status(err) == http.StatusNotFound {
			continue
		} else if err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		if err := durable.Replace(filepath.Join(dir, name), 0o644, durable.Bytes(text)); err != nil {
			return err
		}
		if box.failed && len(tail) == 0 {
			tail = output.LastLines(text, executorLine.MatchString)
		}
	}
	if len(tail) > 0 {
		f.tell(&f.tails, fmt.Sprintf("%s failed; its output, in %s, ends:\n  %s", box.label, dir, strings.Join(tail, "\n  ")))
	}
	return nil
}

// read returns the end of a file in a sandbox. An agent gives 64 KiB at a time.
func (f *fetcher) read(ctx context.Context, box sandbox, name string) (text []byte, err error) {
	file := path.Join("/frameworks", f.framework, "executors", f.run.Key(box.attempt), "runs/latest", name)
	for offset, end := uint64(0), uint64(maxOutput); offset < end; {
		answer, err := f.client.AskAgent(ctx, box.endpoint, calls.ReadFileWithLength(file, offset, end-offset))
		if err != nil {
			return nil, err
		}
		data := answer.GetReadFile().GetData()
		if offset == 0 {
			if end = answer.GetReadFile().GetSize_(); end > maxOutput {
				offset = end - maxOutput
				text = fmt.Appendf(nil, "[the first %d bytes are left in the sandbox]\n", offset)
				continue
			}
		}
		if len(data) == 0 {
			break
		}
		text, offset = append(text, data...), offset+uint64(len(data))
	}
	return text, nil
}

// tell warns, unless too many warnings of the kind have been given.
func (f *fetcher) tell(count *atomic.Int64, message string) {
	switch n := count.Add(1); {
	case n == maxShown:
		message += "\n(no more of these are shown)"
	case n > maxShown:
		return
	}
	f.run.Post(scheduler.Warning{Message: message})
}

// executorLine matches what Mesos's executor logs into a task's own files.
var executorLine = regexp.MustCompile(`^(I\d{4,8} [\d:.]+ +\d+ \w+\.[ch]pp:\d+\]|WARNING: Logging before InitGoogleLogging)`)
