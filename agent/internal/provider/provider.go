// Package provider adds a node's watts to its Mesos agent as a resource
// provider, so that they are in every offer.
package provider

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/units"
)

// Mesos refuses an id that comes back under another type or name.
const (
	providerType = "org.rheostat.power"
	providerName = "watts"
)

// followsCaps is the attribute that [Config.FollowsCaps] sets, which cluster/mesos reads.
const followsCaps = "follows_caps"

// maxWatts keeps a figure well inside what Mesos can count in thousandths.
const maxWatts = 1e9

// timing is how often a provider tries things.
type timing struct {
	// The wait before another subscription doubles from first to longest.
	first, longest time.Duration
	// static is the time between checks that the operator's figure is still there.
	static time.Duration
	// repeat is the time between sendings of an unacknowledged operation status.
	repeat time.Duration
}

// Config sets up a provider.
type Config struct {
	Mesos *mesosagent.Client
	// StateDir keeps the provider's id and reservations across restarts. Only one
	// provider at a time may use it.
	StateDir string
	// FollowsCaps tells schedulers that the watts fall with the node's cap.
	FollowsCaps bool
	// Report, if not nil, is called from Run with each status that differs from
	// the one before.
	Report func(Status)
}

// Status is how the node's watts stand with Mesos.
type Status struct {
	// Watts is what the Mesos agent offers. It is more than was set while more
	// than that is reserved.
	Watts units.Watts
	// Static is set when Watts is the operator's own figure, which is left alone.
	Static bool
	// Problem, if not empty, is why no watts are advertised. Run keeps trying.
	Problem string
}

// Provider advertises watts to one Mesos agent.
type Provider struct {
	config Config
	timing timing
	// watts is a [units.Milli], and changed holds a token once it has been set.
	watts   atomic.Int64
	changed chan struct{}

	// The rest belongs to Run.
	state  state
	status *Status
	// staleTries counts the tries in a row that found our id still subscribed.
	staleTries int
}

// New returns a provider with the state that an earlier one left, if any.
func New(config Config) (*Provider, error) {
	state, err := load(filepath.Join(config.StateDir, stateFile))
	if err != nil {
		return nil, err
	}
	return &Provider{
		config: config, state: state, changed: make(chan struct{}, 1),
		timing: timing{100 * time.Millisecond, 2 * time.Second, 15 * time.Second, 10 * time.Second},
	}, nil
}

// Set changes the watts to advertise. It never blocks, and may be called before
// Run. Each change rescinds the node's offers.
func (p *Provider) Set(watts units.Watts) {
	if math.IsNaN(float64(watts)) {
		watts = 0
	}
	p.watts.Store(int64(units.ToMilli(min(max(watts, 0), maxWatts))))
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// Run advertises from the first Set until ctx ends, through any restarts of the
// Mesos agent. The watts then leave the offers; tasks run on.
func (p *Provider) Run(ctx context.Context) {
	select {
	case <-p.changed:
	case <-ctx.Done():
		return
	}
	for wait := p.timing.first; ; wait = min(2*wait, p.timing.longest) {
		began := time.Now()
		err := p.attempt(ctx)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > p.timing.longest {
			wait = p.timing.first
		}
		if err == nil {
			wait = p.timing.static
		} else if !errors.Is(err, errAgain) {
			p.report(Status{Problem: err.Error()})
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return
		}
	}
}

// errAgain ends an attempt that is a normal step towards the next.
var errAgain = errors.New("subscribe again")

// attempt serves one subscription to its end. It returns nil only if none is
// needed, because the agent has watts of its own.
func (p *Provider) attempt(ctx context.Context) error {
	agent, err := p.config.Mesos.Info(ctx)
	if err != nil {
		return err
	}
	if agent.Watts > 0 {
		p.report(Status{Watts: agent.Watts, Static: true})
		return nil
	}
	s, err := p.subscribeSafely(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	return (&session{Provider: p, stream: s, agentID: agent.ID}).serve(ctx)
}

// subscribeSafely returns a stream on which it is safe to update. If an id
// subscribes while it has a stream, the agent forgets both and aborts at the next
// update. So the id must be absent from its list before, and present after.
func (p *Provider) subscribeSafely(ctx context.Context) (*stream, error) {
	const maxStaleTries = 5
	stale, err := p.listed(ctx)
	if err != nil {
		return nil, err
	}
	if p.staleTries++; stale && p.staleTries <= maxStaleTries {
		return nil, errAgain // the agent may be about to notice that it has closed
	}
	p.staleTries = 0
	s, err := subscribe(ctx, p.config, p.state.ID)
	if errors.Is(err, errUnknownID) {
		return nil, p.forget()
	}
	if err != nil {
		return nil, err
	}
	if err := p.confirm(ctx, s, stale); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// confirm saves a new stream's id and checks that the agent knows it. A stream
// that displaced a stale one has done its job, and is never used.
func (p *Provider) confirm(ctx context.Context, s *stream, displaced bool) error {
	p.state.ID = s.providerID
	if err := p.state.save(); err != nil {
		return err
	}
	listed, err := p.listed(ctx)
	if err == nil && (displaced || !listed) {
		return errAgain
	}
	return err
}

// listed reports whether the agent has our id subscribed.
func (p *Provider) listed(ctx context.Context) (bool, error) {
	providers, err := p.config.Mesos.Providers(ctx)
	listed := false
	for _, other := range providers {
		if other.ID.Value == p.state.ID {
			listed = true
		} else if other.Type == providerType {
			return false, fmt.Errorf("another power agent advertises watts to the Mesos agent at %s: stop one of the two",
				p.config.Mesos.Address())
		}
	}
	return listed, err
}

// forget drops an id that the agent no longer has, with all that was held under it.
func (p *Provider) forget() error {
	p.state = state{path: p.state.path}
	if err := p.state.save(); err != nil {
		return err
	}
	return errAgain
}

func (p *Provider) report(status Status) {
	if p.config.Report != nil && (p.status == nil || *p.status != status) {
		p.status = &status
		p.config.Report(status)
	}
}
