// Package device reads a node's energy meters as one. Adding a kind of meter is a
// file with a [Device] and a line in the registry.
package device

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// registry lists the kinds of device. Of those that measure the same part of a
// node, the first that opens is used. The processors' meter comes first, since
// every node has one and its reads time the samples.
var registry = []struct {
	part string
	name scheduler.Source
	open func(context.Context, Config) (Device, error)
}{
	{"processors", scheduler.SourceRAPL, openRAPL},
	{"processors", scheduler.SourcePCP, openPCP},
	{"processors", scheduler.SourceModel, openModel},
}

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
}

func (c Config) auto() bool { return c.Source == "auto" || c.Source == "" }

// Device is one meter. Opening it reads it for the first time. Its methods are
// never called concurrently, and Read may be slow or hang.
type Device interface {
	// Read returns each domain's energy since the last read. Any error but
	// [ErrTooSoon] makes that time a gap.
	Read(context.Context) ([]Energy, error)
	// LastRead returns the best estimate of when the meter was last read, and how long that took.
	LastRead() (at time.Time, took time.Duration)
	Close() error
}

// WholeNode is the name of the domain that contains all others.
const WholeNode = "node"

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
		contained := e.Within != "" && slices.ContainsFunc(r.Domains, func(outer Energy) bool { return outer.Name == e.Within })
		if !contained && !e.Overlaps {
			total += e.Joules
		}
	}
	return total
}
