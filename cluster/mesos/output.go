package mesos

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
	"golang.org/x/sync/errgroup"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/output"
	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	// agentsAtOnce bounds the Mesos agents that are asked at one time.
	agentsAtOnce = 32
	// maxShown failures have their last lines shown, and as many fetches their errors.
	maxShown = 20
	// maxFetchAge is how long an agent that does not answer is tried.
	maxFetchAge = time.Hour

	// unfetchedDir, in the run directory, has a file for each sandbox that waits.
	unfetchedDir    = "mesos-unfetched"
	unfetchedFormat = 1
)

// sandbox is the place of an attempt that has ended.
type sandbox struct {
	Format int `json:"format"`
	scheduler.AttemptID
	Label     string `json:"label"`
	Endpoint  string `json:"agent"`
	Framework string `json:"framework_id"`
	Failed    bool   `json:"failed,omitempty"`
	// MayBeEmpty is set if the agent ended the attempt, perhaps before it began.
	MayBeEmpty bool `json:"may_be_empty,omitempty"`

	// missedAt is when its agent first failed to answer.
	missedAt time.Time
}

// fetcher copies tasks' output from their Mesos agents into the run directory.
type fetcher struct {
	client *wire.Client
	run    cluster.Run

	mu sync.Mutex
	// waiting and missed are by agent. The missed wait for another try.
	waiting, missed map[string][]sandbox

	wake            chan struct{}
	stop            context.CancelFunc
	worker          sync.WaitGroup
	tails, failures atomic.Int64
}

// startFetcher takes up what an earlier process left unfetched. An agent that does
// not answer is tried again at each period.
func startFetcher(client *wire.Client, run cluster.Run, period time.Duration) *fetcher {
	ctx, stop := context.WithCancel(context.Background())
	f := &fetcher{client: client, run: run, waiting: map[string][]sandbox{}, missed: map[string][]sandbox{}, wake: make(chan struct{}, 1), stop: stop}
	if run.Resumed {
		f.load()
	}
	f.worker.Go(func() {
		for retry := time.Tick(period); ; {
			select {
			case <-f.wake:
				f.fetchAll(ctx, f.waiting)
			case <-retry:
				f.fetchAll(ctx, f.missed)
			case <-ctx.Done():
				return
			}
		}
	})
	return f
}

func (f *fetcher) load() {
	dir := filepath.Join(f.run.Dir, unfetchedDir)
	files, _ := fs.Glob(os.DirFS(dir), "*.json") // The pattern is valid.
	for _, name := range files {
		var box sandbox
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil || json.Unmarshal(text, &box) != nil || box.Format != unfetchedFormat {
			f.warn(&f.failures, fmt.Sprintf("cannot read %s, so that attempt's output stays in its sandbox", filepath.Join(dir, name)))
			continue
		}
		f.enqueue(box)
	}
}

func (f *fetcher) fileOf(box sandbox) string {
	return filepath.Join(f.run.Dir, unfetchedDir, fmt.Sprintf("%d.%d.json", box.Task, box.Try))
}

// fetchOutput queues the sandbox of an attempt that has ended, if it is wanted. It is
// on disk before the core hears of the end, after which Mesos would not repeat that.
func (d *Driver) fetchOutput(end scheduler.Update, a *attempt, status *api.TaskStatus) {
	n := d.nodes.byAgent[a.agent]
	if n == nil || n.endpoint == "" || end.State == scheduler.Lost && !end.OutcomeUnknown || status.GetState() == api.TASK_ERROR || d.run.Dir == "" {
		return
	}
	failed := end.State == scheduler.Failed
	suspect := failed || end.OutcomeUnknown || end.State == scheduler.Killed && a.task.Timeout > 0
	if d.settings.FetchOutput == "none" || d.settings.FetchOutput != "all" && !suspect {
		return
	}
	box := sandbox{
		Format: unfetchedFormat, AttemptID: end.Attempt, Label: end.Attempt.Task.Label(a.task.Name),
		Endpoint: n.endpoint, Framework: d.framework.id(), Failed: failed, MayBeEmpty: status.GetSource() == api.SOURCE_AGENT,
	}
	file := d.outputs.fileOf(box)
	text, err := json.Marshal(box)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, text, 0o644)); err != nil {
		d.warnOnce("output", "a crash would leave some tasks' output in their sandboxes: %v", err)
	}
	d.outputs.enqueue(box)
}

func (f *fetcher) enqueue(box sandbox) {
	f.mu.Lock()
	f.waiting[box.Endpoint] = append(f.waiting[box.Endpoint], box)
	f.mu.Unlock()
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// finish tries once more all that is left, for as long as ctx allows.
func (f *fetcher) finish(ctx context.Context) {
	f.stop()
	f.worker.Wait()
	f.fetchAll(ctx, f.missed, f.waiting)
	dir, left := filepath.Join(f.run.Dir, unfetchedDir), 0
	for _, boxes := range f.missed {
		left += len(boxes)
	}
	if left > 0 {
		f.run.Post(scheduler.Warning{Message: fmt.Sprintf("the output of %d attempts is still in their sandboxes, which %s lists", left, dir)})
	} else if f.run.Dir != "" {
		_ = os.Remove(dir) // It may never have been made.
	}
}

// fetchAll empties queues, and leaves in missed what it could not get.
func (f *fetcher) fetchAll(ctx context.Context, queues ...map[string][]sandbox) {
	batch := map[string][]sandbox{}
	f.mu.Lock()
	for _, queue := range queues {
		for endpoint, boxes := range queue {
			batch[endpoint] = append(batch[endpoint], boxes...)
		}
		clear(queue)
	}
	f.mu.Unlock()
	var agents errgroup.Group
	agents.SetLimit(agentsAtOnce)
	for endpoint, boxes := range batch {
		agents.Go(func() error {
			if missed := f.fetchFromAgent(ctx, boxes); len(missed) > 0 {
				f.mu.Lock()
				defer f.mu.Unlock()
				f.missed[endpoint] = append(f.missed[endpoint], missed...)
			}
			return nil
		})
	}
	_ = agents.Wait() // Errors have been told.
}

// fetchFromAgent returns the sandboxes to try again. After a failure that may pass,
// such as a restart or a full disk, it leaves the rest for then too.
func (f *fetcher) fetchFromAgent(ctx context.Context, boxes []sandbox) (missed []sandbox) {
	var err error
	var refused bool
	for i, box := range boxes {
		if err == nil || refused {
			err = f.fetch(ctx, box)
			refused = wire.Status(err)/100 == 4
		}
		if err != nil && ctx.Err() != nil {
			return append(missed, boxes[i:]...)
		}
		if err != nil && (refused || box.missedAt.IsZero()) {
			box.missedAt = time.Now()
			f.warn(&f.failures, fmt.Sprintf("cannot fetch the output of %s from %s: %v", box.Label, box.Endpoint, err))
		}
		if err != nil && !refused && time.Since(box.missedAt) < maxFetchAge {
			missed = append(missed, box)
		} else {
			_ = os.Remove(f.fileOf(box)) // If it stays, a resume fetches again.
		}
	}
	return missed
}

func (f *fetcher) fetch(ctx context.Context, box sandbox) error {
	var tail []string
	dir := f.run.OutputDir(box.AttemptID)
	for _, name := range []string{"stderr", "stdout"} {
		text, err := f.read(ctx, box, name)
		if box.MayBeEmpty && wire.Status(err) == http.StatusNotFound {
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
		if box.Failed && len(tail) == 0 {
			tail = output.LastLines(tasksOwn(text))
		}
	}
	if len(tail) > 0 {
		f.warn(&f.tails, fmt.Sprintf("%s failed; its output, in %s, ends:\n  %s", box.Label, dir, strings.Join(tail, "\n  ")))
	}
	return nil
}

// ReadOutput returns the end of an attempt's "stdout" or "stderr", without the executor's
// log. What has not been fetched, as while it runs, is read from its sandbox.
func (d *Driver) ReadOutput(ctx context.Context, id scheduler.AttemptID, node, name string) ([]byte, error) {
	outputs, box := d.sandboxOf(id, node)
	if outputs == nil {
		return nil, errors.New("the cluster has not been joined yet")
	}
	text, err := outputs.run.ReadOutput(id, name)
	if errors.Is(err, fs.ErrNotExist) {
		if box.Endpoint == "" {
			return nil, fmt.Errorf("it is in a sandbox on %s, whose Mesos agent is not registered with the master", node)
		}
		if text, err = outputs.read(ctx, box, name); err != nil {
			err = fmt.Errorf("its sandbox on %s cannot be read (mesos.fetch_output: all keeps copies): %w", node, err)
		}
	}
	return tasksOwn(text), err
}

func (d *Driver) sandboxOf(id scheduler.AttemptID, node string) (*fetcher, sandbox) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.outputs == nil || d.nodes.byName[node] == nil {
		return d.outputs, sandbox{}
	}
	return d.outputs, sandbox{AttemptID: id, Endpoint: d.nodes.byName[node].endpoint, Framework: d.framework.id()}
}

// read returns the end of a file in a sandbox. An agent gives 64 KiB at a time.
func (f *fetcher) read(ctx context.Context, box sandbox, name string) (text []byte, err error) {
	file := path.Join("/frameworks", box.Framework, "executors", f.run.Key(box.AttemptID), "runs/latest", name)
	for offset, end := uint64(0), uint64(cluster.MaxOutput); offset < end; {
		answer, err := f.client.AskAgent(ctx, box.Endpoint, calls.ReadFileWithLength(file, offset, end-offset))
		if err != nil {
			return nil, err
		}
		data := answer.GetReadFile().GetData()
		if offset == 0 {
			if end = answer.GetReadFile().GetSize_(); end > cluster.MaxOutput {
				offset = end - cluster.MaxOutput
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

// warn gives a warning, unless too many of its kind have been given.
func (f *fetcher) warn(count *atomic.Int64, message string) {
	switch n := count.Add(1); {
	case n == maxShown:
		message += "\n(no more of these are shown)"
	case n > maxShown:
		return
	}
	f.run.Post(scheduler.Warning{Message: message})
}

// executorLog matches what Mesos's executor logs into a task's own files when all is well.
// It is known by its source files, since a task may log in the same format.
var executorLog = regexp.MustCompile(`(?m)^(I\d{4,8} [\d:.]+ +\d+ (exec|executor|process|fetcher|logging)\.cpp:\d+\]` +
	`( Sent SIGTERM to the following process trees:\n(?s:.*?)^\])?|WARNING: Logging before InitGoogleLogging).*\n?`)

func tasksOwn(text []byte) []byte { return executorLog.ReplaceAll(text, nil) }
