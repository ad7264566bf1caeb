package mesos

import (
	"context"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// subscription is a session with the master, and all that becomes void when it ends.
type subscription struct {
	*wire.Session
	since, heard time.Time
	// agents is the list that was taken just before subscribing.
	agents agentList

	// held are the offers that the core has, by its ids and by the master's.
	held   map[scheduler.OfferID]*offer
	heldAs map[string]*offer
	// parked are offers that wait for a newer agent list.
	parked []parkedOffer
	// stale asks for such a list.
	stale chan struct{}
	// operations are the reservations that await their feedback, by operation id.
	operations map[string]*node
	// reconcileAt is when every attempt is next reconciled.
	reconcileAt time.Time
}

func newSubscription(session *wire.Session, agents agentList) *subscription {
	return &subscription{
		Session: session, since: time.Now(), heard: time.Now(), agents: agents,
		held: map[scheduler.OfferID]*offer{}, heldAs: map[string]*offer{},
		stale: make(chan struct{}, 1), operations: map[string]*node{},
	}
}

// attach makes sub the driver's subscription, and tells the core of every node afresh.
func (d *Driver) attach(sub *subscription, adopt []scheduler.Launch) {
	d.mu.Lock()
	d.sub = sub
	for _, n := range d.nodes.all {
		n.reserving = reserveState{}
	}
	d.applyAgentList(sub.agents, true)
	sub.agents = agentList{}
	for _, launch := range adopt {
		d.track(launch)
	}
	d.run.Post(scheduler.Connected{})
	d.mu.Unlock()
	d.saveNodes()
}

// detach forgets a subscription that has ended, and reports whether to seek another.
func (d *Driver) detach(sub *subscription, cause error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sub, d.cause, d.heard = nil, cause, sub.heard
	if d.closing {
		return false
	}
	d.run.Post(scheduler.Disconnected{Reason: "Mesos master " + sub.Leader + ": " + cause.Error()})
	return true
}

// follow handles a subscription's events until it ends, and returns why it did.
func (d *Driver) follow(ctx context.Context, sub *subscription) error {
	defer context.AfterFunc(ctx, func() { sub.End(ctx.Err()) })()
	d.watchers.Go(func() { d.watchAgents(sub) })
	d.watchers.Go(func() {
		// The first pause lets agents repeat their own updates, which say more
		// than the master's answers to a reconciliation.
		for wait.For(sub.Context(), d.timing.tick) {
			d.ifCurrent(sub, d.reconcile)
		}
	})
	for {
		event, err := sub.Next()
		if err != nil {
			return err
		}
		d.ifCurrent(sub, func() { d.handle(event) })
		if message := event.Message; message != nil {
			d.receive(message)
		}
	}
}

// ifCurrent runs work under the lock, unless sub is no longer the driver's subscription.
func (d *Driver) ifCurrent(sub *subscription, work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sub == sub {
		work()
	}
}

// handle ignores the events that need nothing done, and those of later versions.
func (d *Driver) handle(event *sched.Event) {
	d.sub.heard = time.Now()
	switch {
	case event.Offers != nil:
		d.offered(event.Offers.Offers, true)
	case event.Rescind != nil:
		d.rescinded(event.Rescind.OfferID)
	case event.Update != nil:
		d.updated(&event.Update.Status)
	case event.UpdateOperationStatus != nil:
		d.operationUpdated(&event.UpdateOperationStatus.Status)
	case event.InverseOffers != nil:
		d.answerInverseOffers(event.InverseOffers.InverseOffers)
	case event.Failure != nil && event.Failure.ExecutorID == nil:
		d.agentFailed(event.Failure.GetAgentID().GetValue())
	}
}

func agentID(id string) *api.AgentID {
	if id == "" {
		return nil
	}
	return &api.AgentID{Value: id}
}
