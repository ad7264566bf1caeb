package estimate

import (
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// Profile is what has been learned of one name on one class of node.
type Profile struct {
	Name  string `json:"name"`
	Class string `json:"class"`
	// Scope lists the domains that its watts cover, if more than processors.
	Scope string `json:"scope,omitempty"`
	// NodeWattsPerCore and Speed describe the class, so that the profile can be
	// carried over to another.
	NodeWattsPerCore units.Watts `json:"node_watts_per_core"`
	Speed            float64     `json:"speed"`
	// RunTime is a moving average over Runs attempts, all capped if Slowed is set.
	RunTime units.Seconds `json:"run_s"`
	Runs    int           `json:"runs"`
	Slowed  bool          `json:"slowed,omitempty"`
	// Jobs are the latest rows of that name, oldest first.
	Jobs []JobProfile `json:"jobs"`
	// Response is how its run time answers to caps.
	Response Response `json:"response,omitzero"`
}

// JobProfile is what the instances of one row drew, in watts per core.
type JobProfile struct {
	Estimate units.Seconds `json:"estimate,omitempty"`
	Inst     int           `json:"inst"`
	Mean     units.Watts   `json:"watts_per_core"`
	Peak     units.Watts   `json:"peak_per_core"`
	Error    units.Watts   `json:"error_per_core"`
	// Seconds is the time observed, and Capped the part of it under a cap.
	Seconds float64 `json:"observed_s"`
	Capped  float64 `json:"capped_s,omitempty"`
	// Proven is set if an instance ran long enough to show the peak.
	Proven bool `json:"proven"`
}

// Valid reports whether a profile that was read from a file can be loaded.
func (p Profile) Valid() bool {
	unusable := func(j JobProfile) bool { return j.Seconds <= 0 || j.Mean < 0 || j.Error < 0 }
	return p.Speed > 0 && p.RunTime >= 0 && p.Response.valid() && !slices.ContainsFunc(p.Jobs, unusable)
}

// Profiles returns all that the model knows, by name.
func (m *Model) Profiles() []Profile {
	var profiles []Profile
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		for _, h := range m.names[name].histories {
			p := Profile{name, h.host.Class, h.host.Scope, h.host.PerCore, h.host.Speed, h.runTime, h.runs, h.slowed, nil, h.response}
			p.Response.Capped = slices.Clone(h.response.Capped)
			for _, j := range h.jobs {
				p.Jobs = append(p.Jobs, JobProfile{j.traits.estimate, j.traits.inst, j.mean(), j.highest(), j.doubt, j.seconds, j.capped, j.proven})
			}
			profiles = append(profiles, p)
		}
	}
	return profiles
}

// Load adds stored profiles to the model.
func (m *Model) Load(profiles []Profile) {
	m.sweepAt = max(m.sweepAt, 2*(len(m.names)+len(profiles)))
	for _, p := range profiles {
		h := m.name(p.Name).historyOn(Host{Class: p.Class, PerCore: p.NodeWattsPerCore, Speed: p.Speed, Scope: p.Scope})
		h.runTime, h.runs, h.slowed = p.RunTime, p.Runs, p.Slowed
		h.response = p.Response
		h.response.Capped = slices.Clone(p.Response.Capped)
		h.curve = h.response.curve()
		for _, j := range p.Jobs {
			h.add(&job{
				traits: traits{j.Estimate, j.Inst}, seconds: j.Seconds, capped: j.Capped,
				joules: float64(j.Mean) * j.Seconds, peak: j.Peak, doubt: j.Error, proven: j.Proven,
			})
		}
	}
}
