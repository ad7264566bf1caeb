// Package pcp reads power and other metrics from Performance Co-Pilot. It speaks
// to pmcd itself, so neither side needs pmproxy or PCP's libraries.
package pcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

// defaultPort is where pmcd listens unless told otherwise.
const defaultPort = 44321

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
	// node's own measure of the interval, as far as that agrees with this clock.
	Start, End time.Time
	// Zones are the packages and their DRAM.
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

// daemon is a connection to pmcd.
type daemon interface {
	Leaves(ctx context.Context, name string) ([]string, error)
	Describe(ctx context.Context, name string) (pmcd.Desc, error)
	Instances(ctx context.Context, domain uint32) (map[uint32]string, error)
	Fetch(ctx context.Context, ids ...uint32) (pmcd.Result, error)
	Close() error
}

// Meter reads one node. It is not safe for concurrent use.
type Meter struct {
	address string
	options Options
	dial    func(context.Context) (daemon, error)
	now     func() time.Time

	// daemon is nil while disconnected.
	daemon   daemon
	series   []*series
	warnings []string
	// rapl is nil, and problem says why, when power is wanted but cannot be read.
	rapl    *raplMeter
	problem error
	// domains and zones are the kinds and the number of counters that the node has had.
	domains []string
	zones   int

	// end is when the last reading ended, and stamp that time on the node's clock.
	end, stamp time.Time
	// sent and received are the ends of the last fetch.
	sent, received time.Time
}

// Dial connects to the pmcd at HOST:PORT and takes a first reading. If power is
// asked for and cannot be measured in full, the error gives the remedy.
func Dial(ctx context.Context, address string, options Options) (*Meter, error) {
	m := &Meter{address: address, options: options, now: time.Now}
	m.dial = func(ctx context.Context) (daemon, error) { return pmcd.Dial(ctx, address) }
	if err := m.start(ctx); err != nil {
		return nil, err
	}
	return m, nil
}

func (m *Meter) start(ctx context.Context) error {
	if _, err := m.Read(ctx); err != nil || m.problem == nil {
		return err
	}
	m.Close()
	return fmt.Errorf("PCP at %s cannot measure power: %w", m.address, m.problem)
}

// Read returns what happened since the last reading. An error means that pmcd
// did not answer; the next call connects again, and returns a gap.
func (m *Meter) Read(ctx context.Context) (Reading, error) {
	reading, err := m.read(ctx)
	if err != nil {
		m.Close()
		return Reading{}, fmt.Errorf("no answer from pmcd at %s: %w%s", m.address, err, remedy(err))
	}
	return reading, nil
}

// remedy returns what mends a failed exchange, to follow its error, or nothing if that is not known.
func remedy(err error) string {
	failed, ok := errors.AsType[*net.OpError](err)
	dialling := ok && failed.Op == "dial"
	switch {
	case errors.Is(err, context.Canceled):
		return ""
	case errors.Is(err, syscall.ECONNREFUSED):
		return "; start pmcd there, without PMCD_LOCAL=1 if that is another host"
	// pmcd drops a host that it denies so fast that even the dial may see it.
	case errors.Is(err, pmcd.Denied), dialling && errors.Is(err, syscall.ECONNRESET):
		return "; the [access] section of pmcd.conf must allow this host"
	case dialling:
		return "; check the address, and that no firewall is in the way"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "; it took the connection, so it or one of its agents hangs: see pmcd.log, and restart it"
	}
	return ""
}

// LastRead returns when the last reading ended, and how long its fetch took. pmcd
// stamps a result when its slowest agent has answered, so a counter may be that much older.
func (m *Meter) LastRead() (at time.Time, took time.Duration) { return m.end, m.received.Sub(m.sent) }

func (m *Meter) read(ctx context.Context) (Reading, error) {
	if err := m.prepare(ctx); err != nil {
		return Reading{}, err
	}
	sent := m.now()
	result, err := m.fetch(ctx)
	if err != nil {
		return Reading{}, err
	}
	received := m.now()
	// A slow fetch must not make a counter seem to have jumped.
	longest := received.Sub(cmp.Or(m.sent, sent)).Seconds()
	m.sent, m.received = sent, received
	reading := m.interval(result.Time, sent, received)
	if result.AgentsChanged {
		reading.Gap = "a PCP agent was started or stopped"
		return reading, m.Close()
	}
	elapsed := reading.End.Sub(reading.Start).Seconds()
	for _, s := range m.series {
		if reading.Values, err = s.appendValues(ctx, m.daemon, reading.Values, result, elapsed); err != nil {
			return Reading{}, err
		}
	}
	m.addEnergy(&reading, result, longest)
	return reading, nil
}

// prepare connects, and looks up whatever has not been found yet.
func (m *Meter) prepare(ctx context.Context) error {
	if m.daemon == nil {
		daemon, err := m.dial(ctx)
		if err != nil {
			return err
		}
		m.daemon, m.rapl = daemon, nil
		if m.series, m.warnings, err = findSeries(ctx, daemon, m.options.Metrics); err != nil {
			return err
		}
	}
	if !m.options.Power || m.rapl != nil {
		return nil
	}
	if m.rapl, m.problem = findRAPL(ctx, m.daemon); m.problem != nil {
		if errors.As(m.problem, new(unmeasurable)) {
			return nil
		}
		return m.problem
	}
	if m.domains == nil {
		m.domains = m.rapl.domains()
	} else if now := m.rapl.domains(); !slices.Equal(now, m.domains) {
		m.rapl, m.problem = nil, fmt.Errorf("PCP measured the domains %v, and now measures %v", m.domains, now)
		return nil
	}
	if now := len(m.rapl.counters); now < m.zones {
		m.rapl, m.problem = nil, fmt.Errorf("PCP measured %d zones, and now measures only %d", m.zones, now)
	} else {
		m.zones = now
	}
	return nil
}

func (m *Meter) fetch(ctx context.Context) (pmcd.Result, error) {
	var ids []uint32
	for _, s := range m.series {
		ids = append(ids, s.ID)
	}
	if m.rapl != nil {
		for _, c := range m.rapl.counters {
			ids = append(ids, c.metric)
		}
	}
	if len(ids) == 0 {
		return pmcd.Result{}, nil
	}
	slices.Sort(ids)
	return m.daemon.Fetch(ctx, slices.Compact(ids)...)
}

// interval places a fetch in time. The node's clock gives the interval free of
// the network's delays, but it drifts and can be set, so the end is kept between
// the request and its answer.
func (m *Meter) interval(stamp, sent, received time.Time) Reading {
	end := m.end.Add(stamp.Sub(m.stamp))
	switch {
	case m.end.IsZero():
		m.end, end = sent, sent.Add(received.Sub(sent)/2)
	case end.Before(sent):
		end = sent
	case end.After(received):
		end = received
	}
	reading := Reading{Start: m.end, End: end}
	m.end, m.stamp = end, stamp
	return reading
}

func (m *Meter) addEnergy(reading *Reading, result pmcd.Result, elapsed float64) {
	switch {
	case !m.options.Power:
		reading.Gap = "power is not read from PCP"
	case m.rapl == nil:
		reading.Gap = m.problem.Error()
	case len(result.Values[m.rapl.counters[0].metric]) > m.rapl.instances:
		m.rapl, reading.Gap = nil, "a new counter has appeared"
	case !m.rapl.repeatsAgree(result):
		m.rapl, reading.Gap = nil, "CPUs that seemed to share a package's counter do not"
	default:
		reading.Zones, reading.Gap = m.rapl.advance(result, elapsed)
	}
}

// Domains returns what the energy covers: "package", and perhaps "dram".
func (m *Meter) Domains() []string { return slices.Clone(m.domains) }

// Warnings names the further metrics and instances that the node does not have.
func (m *Meter) Warnings() []string { return slices.Clone(m.warnings) }

// Close ends the connection.
func (m *Meter) Close() error {
	if m.daemon == nil {
		return nil
	}
	daemon := m.daemon
	m.daemon = nil
	return daemon.Close()
}
