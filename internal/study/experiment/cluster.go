package experiment

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/logs"
)

// warmUp makes the runs that are discarded, which fill caches, pull images and
// heat the nodes. A session that carries on needs them as much as the first.
func (s *session) warmUp(ctx context.Context, trials []trial) {
	for i := 0; i < s.plan.Warmup && ctx.Err() == nil; i++ {
		t := trials[i%len(trials)]
		t.out = filepath.Join(s.Dir, runsDir, "warm-up", strconv.Itoa(i+1))
		s.progress.say("Warm-up %d of %d, which is discarded: %s", i+1, s.plan.Warmup, t.name())
		if _, err := s.runOnce(ctx, t); err != nil && ctx.Err() == nil {
			s.progress.say("The warm-up failed: %v", err)
		}
		s.progress.pass()
	}
}

// endAbandoned resumes each real run that a crash left open, since its tasks,
// caps and reservations would disturb the next. Its results are not used.
func (s *session) endAbandoned(ctx context.Context) {
	found, _ := fs.Glob(os.DirFS(s.Dir), runsDir+"/*/*") // The pattern is sound.
	for _, name := range found {
		dir := filepath.Join(s.Dir, name)
		meta, err := logs.ReadMeta(dir)
		if err != nil || meta.Simulated() || !abandoned(dir) || ctx.Err() != nil {
			continue
		}
		s.progress.say("Bringing the abandoned run in %s to its end", dir)
		settings, err := runfile.Reload(filepath.Join(dir, "run.json"), meta.LatestSettings(), nil)
		if settings.Resume = dir; err == nil {
			_, err = s.Run(ctx, settings, 0)
		}
		if err != nil && ctx.Err() == nil {
			s.progress.say("That run ended with: %v", err)
		}
	}
}

func abandoned(dir string) bool {
	if (trial{out: dir}).accepted() || strings.Contains(filepath.Base(dir), asideMark) {
		return false
	} else if !logs.Finished(dir) {
		return true
	}
	// A report may have given a crashed run its derived files.
	run, err := logs.Open(dir)
	return err == nil && run.Summary.Unfinished > 0
}
