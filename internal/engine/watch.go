package engine

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	progressEvery = 200 * time.Millisecond
	profilesEvery = time.Minute
	// maxNotices bounds each sort of notice. The journal has them all.
	maxNotices = 50
)

// watch is what the loop keeps for the user's sake, and for knowing when to give up.
type watch struct {
	fatal    error
	modelled bool
	wait     string

	warnings, failures     int
	progressAt, profilesAt time.Time
	turns                  int
}

// announce tells the user of the records that they should not have to look for.
func (s *session) announce(records []scheduler.Record) {
	w := &s.watch
	for i := range records {
		switch r := &records[i]; {
		case r.Kind == scheduler.KindWait:
			if w.wait = ""; r.Count > 0 {
				w.wait = r.Name + " waits: " + r.Reason
			}
		case r.Kind == scheduler.KindWarning:
			s.notice(&w.warnings, r.Reason)
		case r.Kind == scheduler.KindStop:
			s.options.Notice("stopping: " + r.Reason)
		case r.Kind == scheduler.KindGap:
			s.notice(&w.warnings, fmt.Sprintf("the power of %s is unknown for now: %s", r.Node, r.Reason))
		case r.Kind == scheduler.KindNodeDown:
			s.notice(&w.warnings, fmt.Sprintf("%s is down: %s", r.Node, r.Reason))
		case r.Kind == scheduler.KindState && r.State.Final() && r.State != scheduler.Finished && r.Node != "" && s.core.Stopped() == "":
			next := ""
			if r.Again {
				next = ", and will be tried again"
			}
			s.notice(&w.failures, fmt.Sprintf("%s on %s: %s%s: %s", r.Task.Label(r.Name), r.Node, r.State, next, r.Reason))
		}
	}
}

func (s *session) notice(count *int, message string) {
	// A server has no end at which to sum up, so it says everything.
	if *count++; *count <= maxNotices || s.options.Service != nil {
		s.options.Notice(message)
	} else if *count == maxNotices+1 {
		s.options.Notice("further messages of this sort are only in events.jsonl")
	}
}

// report shows progress, and keeps what has been learned for a resume.
func (s *session) report(now units.Seconds) {
	w, simulated := &s.watch, s.meta.Master == onSim
	if w.turns++; simulated && w.turns%64 != 0 || time.Since(w.progressAt) < progressEvery {
		return
	}
	w.progressAt = time.Now()
	if s.options.Progress != nil {
		p := Progress{
			Now: now, Counts: s.core.Counts(), Nodes: len(s.core.Nodes()), Budget: s.core.Budget(""),
			Simulated: simulated, Modelled: w.modelled, Wait: w.wait,
		}
		p.Watts, p.Measured = s.core.Draw()
		s.options.Progress(p)
	}
	if !simulated && time.Since(w.profilesAt) > profilesEvery {
		w.profilesAt = time.Now()
		_ = writeProfiles(filepath.Join(s.dir, profilesFile), s.core.Profiles()) // finish tries again, and reports
	}
}
