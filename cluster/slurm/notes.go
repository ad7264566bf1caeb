package slurm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	notePrefix = "joules="
	// notesPeriod is the time between batches, of at most notesAtOnce.
	notesPeriod, notesAtOnce = 2 * time.Second, 200
	// maxNotes bounds those that wait, and notePatience how long one does.
	maxNotes, notePatience = 100_000, time.Hour
)

// notes puts jobs' joules in their AdminComment, where sacct shows them.
type notes struct {
	site    *Site
	failure complaint

	mu      sync.Mutex
	waiting map[string]note
}

type note struct {
	joules units.Joules
	since  time.Time
}

// Note has sacct show a job's joules, given the rights for that. It does not wait.
func (s *Site) Note(job string, joules units.Joules) {
	n := &s.notes
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.waiting) < maxNotes && s.options.Comment && !s.options.DryRun {
		n.waiting[job] = note{joules, time.Now()}
	}
}

func (n *notes) write(ctx context.Context) {
	for pause := notesPeriod; wait.For(ctx, pause); {
		n.mu.Lock()
		maps.DeleteFunc(n.waiting, func(_ string, w note) bool { return time.Since(w.since) > notePatience })
		ids := slices.Collect(maps.Keys(n.waiting))
		n.mu.Unlock()
		if len(ids) == 0 {
			continue
		}
		err := n.writeSome(ctx, ids[:min(len(ids), notesAtOnce)])
		if pause = notesPeriod; err != nil {
			err, pause = fmt.Errorf("sacct will not show jobs' joules: %w", err), time.Minute
		}
		n.failure.note(&n.site.poller, err, "that takes slurmdbd and AdminLevel=Admin; slurm.comment turns it off")
	}
}

// writeSome leaves for later a job whose end has yet to reach the accounts, and leaves
// alone a comment that is the site's own.
func (n *notes) writeSome(ctx context.Context, ids []string) error {
	comments, err := ctl.AdminComments(ctx, ids)
	for _, id := range ids {
		comment, ended := comments[id]
		if err != nil || !ended {
			continue
		}
		n.mu.Lock()
		w := n.waiting[id]
		n.mu.Unlock()
		if text := fmt.Sprintf("%s%.0f", notePrefix, float64(w.joules)); comment.Text != text && (comment.Text == "" || strings.HasPrefix(comment.Text, notePrefix)) {
			err = ctl.SetAdminComment(ctx, ctl.AdminComment{Job: comment.Job, Text: text})
			wait.For(ctx, callGap/2)
		}
		n.mu.Lock()
		if err == nil && n.waiting[id] == w {
			delete(n.waiting, id)
		}
		n.mu.Unlock()
	}
	return err
}
