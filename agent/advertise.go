package agent

import (
	"log/slog"
	"math"
	"sync/atomic"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/agent/internal/provider"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// Each change of the advertised watts rescinds the node's offers, so they follow
	// a cap no more often than capPace, and only by capStep of the full figure or more.
	capPace = 30 * time.Second
	capStep = 0.05
	// disagreement is how far a static figure may be from ours without a warning.
	disagreement = 0.1
)

// advertiser decides the watts in the node's Mesos offers.
type advertiser struct {
	log      *slog.Logger
	provider *provider.Provider
	status   atomic.Pointer[provider.Status]
	pace     pace
	// set is what the provider was last given, and warned the static figure that was
	// last complained of.
	set, warned units.Watts
}

func mesosClient(s Settings) (*mesosagent.Client, error) {
	if s.MesosAgent == "" {
		return nil, nil
	}
	tls, err := ClientTLS(s.MesosTLS, s.MesosCAFile)
	if err != nil {
		return nil, err
	}
	return mesosagent.New(mesosagent.Config{Address: s.MesosAgent, Principal: s.MesosPrincipal, Secret: s.MesosSecret, TLS: tls})
}

func newAdvertiser(mesos *mesosagent.Client, s Settings, log *slog.Logger) (a *advertiser, err error) {
	a = &advertiser{log: log, set: -1}
	a.status.Store(&provider.Status{})
	a.provider, err = provider.New(provider.Config{Mesos: mesos, StateDir: s.stateDir(), FollowsCaps: s.AdvertiseCaps, Report: a.report})
	return a, err
}

func (a *advertiser) report(status provider.Status) {
	a.status.Store(&status)
	if status.Problem != "" {
		a.log.Warn("no watts are advertised to Mesos", "reason", status.Problem)
	} else {
		a.log.Info("Mesos offers the node's watts", "watts", status.Watts, "static", status.Static)
	}
}

func (a *advertiser) offered() units.Watts { return a.status.Load().Watts }

// follow advertises the node's watts, or with followCaps what its cap leaves of them.
func (a *advertiser) follow(node Node, followCaps bool) {
	allowed := node.Watts
	if followCaps && node.Cap != nil && node.Cap.Watts > 0 {
		allowed = min(allowed, max(tenths(node.Cap.Watts-node.Idle), 1))
	}
	if watts := a.pace.next(node.Watts, allowed, time.Now()); watts != a.set {
		a.set = watts
		a.provider.Set(watts)
	}
	static := a.status.Load()
	differs := math.Abs(float64(static.Watts-node.Watts)) > disagreement*float64(node.Watts)
	if static.Static && node.Watts > 0 && differs && a.warned != static.Watts {
		a.warned = static.Watts
		a.log.Warn("the Mesos agent's static watts disagree with this node's, and are left alone",
			"static", static.Watts, "watts", node.Watts, "from", node.WattsFrom)
	}
}

// pace slows the changes that caps make to the advertised watts.
type pace struct {
	full, watts units.Watts
	moved       time.Time
}

// next returns what to advertise. A change of the full figure shows at once.
func (p *pace) next(full, allowed units.Watts, now time.Time) units.Watts {
	matters := allowed != p.watts && (allowed == full || math.Abs(float64(allowed-p.watts)) >= capStep*float64(full))
	if full != p.full {
		p.full, p.watts = full, allowed
	} else if matters && now.Sub(p.moved) >= capPace {
		p.watts, p.moved = allowed, now
	}
	return p.watts
}
