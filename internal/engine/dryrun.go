package engine

import (
	"context"
	"errors"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// maxWaits bounds the rows whose wait a dry run explains.
const maxWaits = 20

// Forecast is how a run would begin if its nodes were empty.
type Forecast struct {
	Policy, Capper string
	Nodes          int
	scheduler.Counts
	Launches []scheduler.Launch
	Waits    []scheduler.Wait
	// Misfit is the first task that none of the nodes could ever hold, if any.
	Misfit *scheduler.Wait
}

// DryRun makes every check that [Run] does, and holds the first round on paper.
// It launches nothing, sets no cap and writes no file.
func DryRun(ctx context.Context, settings configs.Run, options Options) (Forecast, error) {
	if settings.Resume != "" {
		return Forecast{}, fault.Input(errors.New("a resume has no dry run; 'rheostat report' shows how the run stands"))
	}
	settings.DryRun = true
	s, err := newSession(settings, options)
	if err != nil {
		return Forecast{}, err
	}
	defer s.release()
	if err := s.prepare(ctx); err != nil {
		return Forecast{}, err
	}

	core, now := s.core, s.platform.Now()
	f := Forecast{Policy: s.config.PolicyName, Capper: s.config.capperName, Nodes: len(core.Nodes())}
	if w, found := core.Misfit(now); found {
		f.Misfit = &w
	}
	var offers scheduler.Offers
	for i, n := range core.Nodes() {
		if s.platform.Outlook().GPUNodesWithheld && n.Info().Total.GPUs > 0 {
			continue
		}
		offers = append(offers, scheduler.Offer{ID: scheduler.OfferID(i + 1), Node: n.Info().Name, Resources: n.Info().Total})
	}
	events := []scheduler.Event{scheduler.Connected{}}
	if !s.config.Inventory {
		events = append(events, offers)
	}
	for len(events) > 0 {
		for _, event := range events {
			core.Handle(now, event)
		}
		orders := core.Decide(now)
		s.announce(orders.Records)
		for _, reply := range orders.Replies {
			f.Launches = append(f.Launches, reply.Launches...)
		}
		events = nil
		for _, order := range orders.Caps {
			events = append(events, scheduler.CapResult{Node: order.Node, Seq: order.Seq, Watts: order.Watts})
		}
	}
	f.Counts = core.Counts()
	for w := range core.Waits(nil) {
		if w.Cause == scheduler.NoOffer && len(offers) == f.Nodes {
			w.Cause, w.Reason = scheduler.Fits, "there is room for it, but the policy leaves it for a later round"
		}
		if f.Waits = append(f.Waits, w); len(f.Waits) == maxWaits {
			break
		}
	}
	return f, nil
}
