package engine

import (
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	progressEvery = 200 * time.Millisecond
	// maxNotices bounds each sort of notice. The journal has them all.
	maxNotices = 50
)

// reporter tells the user how a run is going.
type reporter struct {
	options                        Options
	simulated, modelled, rehearsal bool
	wait, hold                     string

	warnings, failures, turns int
	progressAt                time.Time
}

// announce tells the user of the records that they should not have to look for.
func (w *reporter) announce(records []scheduler.Record, stopped bool) {
	for i := range records {
		switch r := &records[i]; {
		case r.Kind == scheduler.KindWait:
			if w.wait = ""; r.Count > 0 {
				w.wait = r.Name + " waits: " + r.Reason
			}
		case r.Kind == scheduler.KindHold:
			w.hold = r.Name + " waits: " + r.Reason
		case r.Kind == scheduler.KindWarning:
			w.notice(&w.warnings, r.Reason)
		case r.Kind == scheduler.KindStop:
			w.options.Notice("stopping: " + r.Reason)
		case r.Kind == scheduler.KindGap:
			w.notice(&w.warnings, fmt.Sprintf("the power of %s is unknown for now: %s", r.Node, r.Reason))
		case (r.Kind == scheduler.KindClosed || r.Kind == scheduler.KindOpened) && !w.rehearsal:
			w.options.Notice(fmt.Sprintf("%s is %s to new jobs", r.Node, r.Kind))
		case r.Kind == scheduler.KindNodeDown:
			w.notice(&w.warnings, fmt.Sprintf("%s is down: %s", r.Node, r.Reason))
		case r.Kind == scheduler.KindState && r.State.Final() && r.State != scheduler.Finished && r.Node != "" && !stopped && w.options.Governor == nil:
			next := ""
			if r.Again {
				next = ", and will be tried again"
			}
			w.notice(&w.failures, fmt.Sprintf("%s on %s: %s%s: %s", r.Task.Label(r.Name), r.Node, r.State, next, r.Reason))
		}
	}
}

func (w *reporter) notice(count *int, message string) {
	// A server has no end at which to sum up, so it says everything.
	if *count++; *count <= maxNotices || w.options.Service != nil {
		w.options.Notice(message)
	} else if *count == maxNotices+1 {
		w.options.Notice("further messages of this sort are only in events.jsonl")
	}
}

// progress is called at each turn, and shows how the run stands a few times a second.
func (w *reporter) progress(now units.Seconds, core *scheduler.Core) {
	// A simulation's turn can cost less than reading the clock.
	if w.turns++; w.options.Progress == nil || w.simulated && w.turns%64 != 0 || time.Since(w.progressAt) < progressEvery {
		return
	}
	w.progressAt = time.Now()
	p := Progress{
		Now: now, Counts: core.Counts(), Nodes: len(core.Nodes()), Budget: core.Budget(""),
		Simulated: w.simulated, Modelled: w.modelled, Wait: w.wait,
	}
	if p.Wait == "" && p.Held > 0 {
		p.Wait = w.hold
	}
	p.Watts, p.Measured = core.Draw()
	w.options.Progress(p)
}
