package sleep

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// tries is how often switching a node on may fail before it is set aside.
	tries = 3
	// readEvery is the time between a BMC's readings. They measure no faster.
	readEvery units.Seconds = 5
	// leastRepeat is the soonest that a node which has not come up is switched on again.
	leastRepeat units.Seconds = 10
)

// cycle takes one node from awake to asleep and back, on a goroutine of its own.
type cycle struct {
	*Board
	node      *node
	name, dir string
	orders    <-chan struct{}
	// drained is set while the cluster may be keeping work off the node for us.
	drained  bool
	power    switches
	nextRead units.Seconds
}

// follow begins at the state in which the node is, or was left by an earlier process.
func (c *cycle) follow(ctx context.Context, from scheduler.NodeState) {
	var refusal, offErr error
	if c.power, refusal = newSwitches(c.settings, c.name); refusal == nil && from == scheduler.Awake {
		refusal = c.limited(ctx, c.drain)
	}
	switch {
	case refusal != nil && from != scheduler.Awake:
		c.locked(func() { c.node.left = refusal })
		c.run.Post(scheduler.Switched{Node: c.name, State: scheduler.SetAside, Err: refusal.Error()})
		return
	case refusal != nil:
		c.refuse(refusal)
		if !c.drained || c.boot(ctx, false) {
			c.finish(refusal)
		}
		return
	case from == scheduler.Awake:
		c.become(scheduler.ShuttingDown)
		offErr = c.limited(ctx, c.power.off)
		fallthrough
	case from == scheduler.ShuttingDown:
		if refusal = c.awaitOff(ctx, offErr); refusal != nil {
			c.refuse(refusal)
			break
		}
		c.become(scheduler.Asleep)
		c.run.Post(scheduler.Switched{Node: c.name, State: scheduler.Asleep})
		fallthrough
	case from == scheduler.Asleep:
		c.awaitOrder(ctx)
	}
	if c.boot(ctx, true) {
		c.finish(refusal)
	}
}

// drain looks at the masters afresh, since the node may have joined late or the leader changed.
func (c *cycle) drain(ctx context.Context) error {
	var info scheduler.NodeInfo
	c.locked(func() { info = c.node.info })
	vital, err := c.vitalHosts(ctx)
	if err != nil {
		return err
	}
	if err := vital.refuse(ctx, info); err != nil {
		c.locked(func() { c.node.vital = true })
		return err
	}
	if err := (Left{Node: c.name, Run: c.run.ID, Dir: c.dir}).write(); err != nil {
		c.locked(func() { c.warn("'rheostat doctor' will not know which nodes sleep: %v", err) })
	}
	c.drained, err = c.cluster.Drain(ctx, c.name)
	return err
}

// awaitOff returns why the node is not off, if it does not go. offErr is what came of asking
// it to, which proves nothing: ssh fails when the node that it shuts down hangs up.
func (c *cycle) awaitOff(ctx context.Context, offErr error) error {
	for began := c.now(); ; {
		heard, measured := c.agent()
		spent := c.now() - began
		off, why := spent >= c.settings.Shutdown && (measured || offErr == nil), error(nil)
		if c.power.bmc != nil && !heard {
			why = c.limited(ctx, c.power.confirmOff)
			off = why == nil
		}
		switch {
		case off && !heard:
			return nil
		case spent >= c.shutdownPatience() || offErr != nil && spent >= c.settings.Shutdown && (heard || !measured) || !c.pause(ctx):
			return cmp.Or(offErr, why, fmt.Errorf("its power agent still answers %s after it was told to shut down", c.shutdownPatience()))
		}
	}
}

// awaitOrder also returns if somebody else switches the node on.
func (c *cycle) awaitOrder(ctx context.Context) {
	for heard := false; !heard; heard, _ = c.agent() {
		c.read(ctx)
		select {
		case <-c.orders:
			return
		case <-c.closing:
			return
		case <-time.After(c.interval):
		}
	}
}

// boot puts the node back as it was found, and reports whether it saw it return before
// the board closed. off is whether its power may be.
func (c *cycle) boot(ctx context.Context, off bool) (back bool) {
	var onErr, reopenErr error
	failures, due, lastTry := 0, c.now(), true
	for ; ; c.pause(ctx) {
		heard, measured := c.agent()
		var setAside bool
		c.locked(func() { setAside = c.node.setAside })
		closing := c.isClosing()
		// A packet may be lost, or come while the node is still shutting down. One that is
		// set aside may be under repair, and is left alone until the end.
		if (off || !heard && measured) && (c.now() >= due && !setAside && failures < tries || closing && setAside && lastTry) {
			lastTry = lastTry && !closing
			if onErr = c.limited(ctx, c.power.on); onErr == nil {
				off, due = false, c.now()+max(c.settings.Boot, leastRepeat)
				c.become(scheduler.Booting)
			} else if failures++; failures == tries {
				c.run.Post(scheduler.Switched{Node: c.name, State: scheduler.SetAside, Err: onErr.Error()})
			}
		}
		tried := !off || failures >= tries
		// This does not wait for the boot, so that a run that is cut short leaves nothing drained.
		if c.drained && tried {
			reopenErr = c.limited(ctx, func(ctx context.Context) error { return c.cluster.Reopen(ctx, c.name) })
			if c.drained = reopenErr != nil; c.drained {
				c.locked(func() { c.warn("%s is still drained: %v", c.name, reopenErr) })
			}
		}
		switch {
		case !c.drained && (heard || !measured) && c.cluster.IsBack(c.name):
			return true
		case closing && tried || ctx.Err() != nil:
			if !off {
				onErr = nil
			}
			left := cmp.Or(onErr, reopenErr)
			if c.locked(func() { c.node.left = left }); left == nil && !setAside {
				forget(c.name)
			}
			return false
		}
	}
}

func (c *cycle) refuse(why error) {
	c.locked(func() { c.warn("%s was not switched off: %v", c.name, why) })
}

func (c *cycle) finish(refusal error) {
	forget(c.name)
	answer := scheduler.Switched{Node: c.name}
	if refusal != nil {
		answer.Err = refusal.Error()
	}
	c.locked(func() {
		c.enter(c.node, scheduler.Awake)
		c.node.wake = nil
		c.run.Post(c.remark([]scheduler.Event{answer}, c.node)...)
	})
}

// read takes the node's watts from its BMC when they are due.
func (c *cycle) read(ctx context.Context) {
	var wanted bool
	c.locked(func() { wanted = c.node.wholeNode() && !c.node.heard })
	if !wanted || c.power.bmc == nil || c.now() < c.nextRead {
		return
	}
	c.nextRead = c.now() + readEvery
	// An order to boot waits for this, so a BMC gets no longer than that.
	ctx, cancel := context.WithTimeout(ctx, readEvery.Duration())
	defer cancel()
	watts, err := c.power.bmc.Watts(ctx)
	c.locked(func() {
		if c.node.reading, c.node.source = watts, c.power.protocol; err != nil {
			c.node.source = ""
		}
	})
}

func (c *cycle) pause(ctx context.Context) bool {
	c.read(ctx)
	return wait.For(ctx, c.interval)
}

// limited makes a call once it is its turn, and for a limited time.
func (c *cycle) limited(ctx context.Context, call func(context.Context) error) error {
	c.slots <- struct{}{}
	defer func() { <-c.slots }()
	ctx, cancel := context.WithTimeout(ctx, commandLimit.Duration())
	defer cancel()
	return call(ctx)
}

func (c *cycle) become(state scheduler.NodeState) {
	c.locked(func() {
		if c.node.state != state {
			c.nextRead = 0
			c.enter(c.node, state)
		}
	})
}

// agent reports whether the node's power agent answers, and whether it has one.
func (c *cycle) agent() (heard, measured bool) {
	c.locked(func() { heard, measured = c.node.heard, c.node.meter != nil })
	return heard, measured
}

func (c *cycle) isClosing() bool {
	select {
	case <-c.closing:
		return true
	default:
		return false
	}
}

func (c *cycle) now() units.Seconds { return c.run.Now() }

func (c *cycle) locked(work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	work()
}
