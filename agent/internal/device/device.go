// Package device reads a node's meters as one. Adding a kind of meter is a file and a
// line in one of the two lists below, or for GPUs in package gpu.
package device

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/gpu"
	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Of each list, the first meter that the node has is used.
var (
	processorMeters = []struct {
		name scheduler.Source
		open func(context.Context, Config) (Device, error)
	}{{scheduler.SourceRAPL, openRAPL}, {scheduler.SourcePCP, openPCP}, {scheduler.SourceModel, openModel}}

	wallMeters = []func(Config) *wallMeter{openBMC, openACPI}
)

// errAbsent is the error of opening a device that the node lacks or that is not wanted.
var errAbsent = errors.New("no such device")

// ErrTooSoon is not a gap: the interval stays open, and the next reading covers it.
var ErrTooSoon = rapl.ErrTooSoon

// Config says where a node's devices are.
type Config struct {
	// Source names the processors' meter, or is "auto".
	Source scheduler.Source
	Sysfs  rapl.FS
	// PMCD is a HOST:PORT.
	PMCD string
	// Model gives the node's watts at a load from 0 to 1.
	Model func(load float64) units.Watts

	// Remote is set if only the processors' meter is the node's, and all else this machine's.
	Remote bool
	// Exclude names meters.
	Exclude []string
	Boards  *gpu.Boards
	// BMC, unless nil, is read by Protocol.
	BMC      bmc.Client
	Protocol string
	// Period is the time between reads in the background, and Patience the wait for the first.
	Period, Patience time.Duration
}

func (c Config) auto() bool { return c.Source == "auto" || c.Source == "" }

// Device is a meter of the processors' energy. Opening it reads it for the first time. Its methods are
// never called concurrently, and Read may be slow or hang.
type Device interface {
	// Read returns each domain's energy since the last read. Any error but
	// [ErrTooSoon] makes that time a gap.
	Read(context.Context) ([]Energy, error)
	// LastRead returns the best estimate of when the meter was last read, and how long that took.
	LastRead() (at time.Time, took time.Duration)
	Close() error
}

// The kinds of domain besides RAPL's. WholeNode contains all others, and Rest is the part
// of it that is in none of them. Those two are names as well.
const (
	GPU       = scheduler.DomainGPU
	WholeNode = scheduler.DomainNode
	Rest      = "rest"
)

// Domain is a part of a node whose energy is measured.
type Domain struct {
	// Name is such as "package-0/dram", and Kind such as "dram". An estimate has neither.
	Name, Kind string
	// Within names the domain that contains this one, whether or not that is measured.
	Within string
	// Overlaps is set if it covers an unknown part of other domains, and so is never added up.
	Overlaps bool
}

// Energy is what a domain spent in an interval.
type Energy struct {
	Domain
	Joules units.Joules
}

// Reading is an interval between two reads. Each starts where the last ended.
type Reading struct {
	Start, End time.Time
	Domains    []Energy
	// Gap says why the energy is unknown. There are then no domains.
	Gap error
}

// Length returns the time between the two reads.
func (r Reading) Length() units.Seconds { return units.SecondsOf(r.End.Sub(r.Start)) }

// Total adds up the domains that lie in no other that is measured.
func (r Reading) Total() (total units.Joules) {
	for _, e := range r.Domains {
		contained := e.Within != "" && slices.ContainsFunc(r.Domains, func(outer Energy) bool { return outer.Name == e.Within || outer.Name == WholeNode })
		if !contained && !e.Overlaps {
			total += e.Joules
		}
	}
	return total
}

// Counted reports whether the domain is one of those that make up the node with no overlap.
func (d Domain) Counted() bool { return d.Name != "" && d.Within == WholeNode && !d.Overlaps }
