package agent

import (
	"cmp"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

const pageSize = 500

// history is the recent samples, and sums over all that there have been.
type history struct {
	// keep is the age at which a sample is forgotten.
	keep    units.Seconds
	samples []Sample
	// running is replaced with each sample, and never changed.
	running map[string]units.Joules
	sums
}

type sums struct {
	idle, tasks, other units.Joules
	zones              map[string]units.Joules
	// unmeasured is the length of all gaps, and lastGap the latest one's reason.
	unmeasured units.Seconds
	lastGap    string
	// lastBlank says why the latest task to end with no joules has none.
	lastBlank string
}

// add numbers a sample.
func (h *history) add(s Sample) {
	latest := h.latest()
	s.Seq, s.Total = latest.Seq+1, latest.Total+s.Joules
	h.samples = append(h.samples, s)
	for h.samples[0].End < s.End-h.keep {
		h.samples = h.samples[1:]
	}

	h.idle += s.Idle
	h.other += s.Other
	for _, run := range s.Runs {
		h.tasks += run.Joules
	}
	for _, task := range s.Ended {
		h.lastBlank = cmp.Or(task.Unknown, h.lastBlank)
	}
	if h.zones == nil {
		h.zones = map[string]units.Joules{}
	}
	for _, zone := range s.Zones {
		h.zones[zone.Name] += zone.Joules
	}
	if s.Gap != "" {
		h.unmeasured += s.End - s.Start
		h.lastGap = s.Gap
	}
}

// latest returns the zero Sample before the first.
func (h *history) latest() Sample {
	if len(h.samples) == 0 {
		return Sample{}
	}
	return h.samples[len(h.samples)-1]
}

// after returns a page of the samples that follow seq.
func (h *history) after(seq uint64) (page []Sample, more bool) {
	latest := h.latest().Seq
	if seq >= latest {
		return []Sample{}, false
	}
	rest := h.samples[len(h.samples)-int(min(latest-seq, uint64(len(h.samples)))):]
	return slices.Clone(rest[:min(len(rest), pageSize)]), len(rest) > pageSize
}
