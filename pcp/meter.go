// Package pcp reads power and other metrics from Performance Co-Pilot. It speaks
// to pmcd itself, so neither side needs pmproxy or PCP's libraries.
package pcp

import (
	"context"
	"errors"
	"time"
)

// DefaultPort is where pmcd listens unless told otherwise.
const DefaultPort = 44321

// Options says what a [Meter] reads.
type Options struct {
	// Power asks for the node's energy, from whichever RAPL metrics it has.
	Power bool
	// Metrics are further metrics to read.
	Metrics []Metric
}

// Reading is what a node did between two fetches.
type Reading struct {
	// Start and End are on this machine's clock. The time between them is the
	// node's own measure of the interval.
	Start, End time.Time
	// Microjoules is the energy of the packages and their DRAM.
	Microjoules int64
	// Zones are the parts of that sum.
	Zones []Zone
	// Gap, if not empty, is why the energy is not known. Values still holds.
	Gap string
	// Values are those of the further metrics. One that is not known is absent.
	Values []Value
}

// Zone is the energy of one RAPL domain.
type Zone struct {
	// Name is such as "package-0" or "package-0/dram".
	Name        string
	Microjoules int64
}

// Value is one instance of a metric, in the metric's units. A counter is given
// as its rate per second.
type Value struct {
	Metric, Instance string
	Value            float64
}

// Meter reads one node. It is not safe for concurrent use.
type Meter struct{}

// Dial connects to the pmcd at HOST:PORT and takes a first reading. If power is
// asked for and cannot be measured in full, the error gives the remedy.
func Dial(ctx context.Context, address string, options Options) (*Meter, error) {
	return nil, errors.ErrUnsupported
}

// Read returns what happened since the last reading. An error means that pmcd
// did not answer; the next call connects again.
func (m *Meter) Read(ctx context.Context) (Reading, error) { return Reading{}, errors.ErrUnsupported }

// Domains returns what the energy covers: "package", and perhaps "dram".
func (m *Meter) Domains() []string { return nil }

// Warnings names the further metrics and instances that the node does not have.
func (m *Meter) Warnings() []string { return nil }

// Close ends the connection.
func (m *Meter) Close() error { return nil }
