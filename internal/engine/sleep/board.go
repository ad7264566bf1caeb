// Package sleep switches a real cluster's nodes off and on as the core orders, and
// accounts for their power while their agents cannot.
package sleep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// atOnce bounds the commands, lookups and calls that are under way.
const atOnce = 32

// Board is the power switches of a run's nodes. The events of the cluster and of the
// power agents must reach the core through [Board.Post].
type Board struct {
	settings configs.Sleep
	// enabled is unset where the board only wakes what an earlier process left.
	enabled, allowUnmeasured bool
	excepted                 func(scheduler.NodeInfo) bool
	// interval is the length of a row, and the time between looks at a node.
	interval time.Duration
	run      cluster.Run
	cluster  cluster.Drainer
	slots    chan struct{}

	stop    context.CancelFunc
	begin   func(n *node, from scheduler.NodeState)
	cycles  sync.WaitGroup
	closing chan struct{}

	// mu guards the rest. Events are posted under it, so the cluster is never called under it.
	mu    sync.Mutex
	nodes map[string]*node
	// warned has the warnings that have been given.
	warned map[string]bool
}

type node struct {
	// info is as the core was last told. meter is nil if the node was never measured.
	info  scheduler.NodeInfo
	meter *scheduler.Meter
	// up is set while the cluster has the node, and heard while its samples come.
	up, heard bool
	// vital is set for a node that the run cannot do without.
	vital bool

	// wake is nil unless a [cycle] has the node. It takes the order to boot.
	wake chan struct{}
	// setAside is set once the core has given up waiting for that.
	setAside bool
	// left is why the node's last cycle could not put it back as it was.
	left error
	meterless
}

// New checks the settings, and reaches nothing. It returns nil for a run that has no
// node to switch.
func New(run platform.Run, to cluster.Run, drainer cluster.Drainer) (*Board, error) {
	var resumed platform.Resumed
	if run.Resumed != nil {
		resumed = *run.Resumed
	}
	rule, err := run.Settings.Sleep.Rule()
	b := &Board{
		settings: run.Settings.Sleep, enabled: rule != scheduler.Sleep{}, allowUnmeasured: run.Settings.Agents.AllowUnmeasured,
		interval: min(max(run.Settings.Agents.Interval, 0.1), 5).Duration(), run: to, cluster: drainer,
		slots: make(chan struct{}, atOnce), closing: make(chan struct{}), nodes: map[string]*node{}, warned: map[string]bool{},
	}
	if err != nil || !b.enabled && len(resumed.Sleepers) == 0 {
		return nil, err
	}
	b.excepted, err = b.settings.Excepted()
	if err := cmp.Or(err, checkSwitches(b.settings)); err != nil {
		return nil, err
	}
	for _, s := range resumed.Sleepers {
		n := b.node(s.Name)
		n.info, n.meter, n.state, n.loggedTo = s.NodeInfo, s.Meter, s.State, resumed.LastPower[s.Name]
		// Nobody knows how far a node that was switching has got since.
		n.unseen = s.State != scheduler.Asleep
	}
	return b, nil
}

func (b *Board) node(name string) *node {
	if b.nodes[name] == nil {
		b.nodes[name] = new(node)
	}
	return b.nodes[name]
}

// Post hands events on. It marks the nodes that may sleep, and the samples of those
// that are not awake.
func (b *Board) Post(events ...scheduler.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	out := make([]scheduler.Event, 0, len(events))
	for _, event := range events {
		switch e := event.(type) {
		case scheduler.NodeUp:
			n := b.node(e.Name)
			n.info, n.up = e.NodeInfo, true
			n.info.Sleep = b.profile(n)
			event = scheduler.NodeUp{NodeInfo: n.info}
		case scheduler.NodeDown:
			n := b.node(e.Node)
			n.up, n.heard = false, n.heard && !e.Gone
		case scheduler.Silent:
			b.node(e.Node).heard = false
		case scheduler.Metered:
			n := b.node(e.Node)
			n.meter = &e.Meter
			out = b.remark(append(out, e), n)
			continue
		case scheduler.Sample:
			out = b.sampled(out, b.node(e.Node), e)
			continue
		}
		out = append(out, event)
	}
	b.run.Post(out...)
}

// remark adds a [scheduler.NodeUp] to events if the node's profile has changed.
func (b *Board) remark(events []scheduler.Event, n *node) []scheduler.Event {
	if profile := b.profile(n); n.up && !reflect.DeepEqual(profile, n.info.Sleep) {
		n.info.Sleep = profile
		return append(events, scheduler.NodeUp{NodeInfo: n.info})
	}
	return events
}

// profile returns nil for a node that must stay on.
func (b *Board) profile(n *node) *scheduler.SleepProfile {
	switch name := n.info.Name; {
	case !b.enabled || !n.up || n.vital || b.excepted(n.info):
		return nil
	case !plainName.MatchString(name):
		b.warn("%s stays on: it shares its host, or its name is not a plain host name", name)
		return nil
	case n.meter == nil && b.allowUnmeasured:
		return b.settings.Profile(scheduler.Meter{})
	case n.meter == nil:
		return nil
	}
	profile := b.settings.Profile(*n.meter)
	if profile.Watts >= n.meter.Idle {
		b.warn("%s stays on: sleep.watts, %s, is not below the %s that it is measured to draw when idle", n.info.Name, profile.Watts, n.meter.Idle)
		return nil
	}
	return profile
}

// warn gives each warning once. The caller holds the lock.
func (b *Board) warn(format string, args ...any) {
	if message := fmt.Sprintf(format, args...); !b.warned[message] {
		b.warned[message] = true
		b.run.Post(scheduler.Warning{Message: message})
	}
}

// Start follows the cluster's, and takes over the nodes that an earlier process left off.
func (b *Board) Start(dir string) {
	ctx, stop := context.WithCancel(context.Background())
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stop, b.begin = stop, func(n *node, from scheduler.NodeState) {
		n.wake, n.setAside = make(chan struct{}, 1), false
		c := &cycle{Board: b, node: n, name: n.info.Name, orders: n.wake, dir: dir, drained: from != scheduler.Awake}
		b.cycles.Go(func() { c.follow(ctx, from) })
	}
	for _, n := range b.nodes {
		if n.state != scheduler.Awake {
			b.begin(n, n.state)
		}
	}
	go func() {
		for wait.For(ctx, b.interval) {
			b.logAll()
		}
	}()
}

// Do carries out the switches, and answers each with a [scheduler.Switched].
func (b *Board) Do(orders *scheduler.Orders) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for i := range orders.Records {
		if r := &orders.Records[i]; r.Kind == scheduler.KindSleep && r.Name == string(scheduler.SetAside) {
			n := b.node(r.Node)
			if n.setAside = true; n.state == scheduler.Booting {
				b.enter(n, scheduler.SetAside)
			}
		}
	}
	for _, order := range orders.Switches {
		switch n := b.node(order.Node); {
		case !order.On && n.wake == nil:
			b.begin(n, scheduler.Awake)
		case n.wake == nil:
			b.run.Post(scheduler.Switched{Node: order.Node})
		case order.On && len(n.wake) == 0:
			n.wake <- struct{}{}
		}
	}
}

// Close switches on whatever is still off, all at once, and does not wait for it to boot.
// It names the nodes that it could not put back. The board must have been started.
func (b *Board) Close() error {
	close(b.closing)
	limit := time.AfterFunc((b.shutdownPatience() + commandLimit).Duration(), b.stop)
	defer limit.Stop()
	b.cycles.Wait()
	b.stop()
	b.logAll()
	b.mu.Lock()
	defer b.mu.Unlock()
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(b.nodes)) {
		if left := b.nodes[name].left; left != nil {
			errs = append(errs, fmt.Errorf("%s is left off or drained: %w; once that is mended, --resume with --stop wakes it", name, left))
		}
	}
	return errors.Join(errs...)
}

// shutdownPatience is shorter than the core's, which would take the node to be off.
func (b *Board) shutdownPatience() units.Seconds { return 2*b.settings.Shutdown + 30 }
