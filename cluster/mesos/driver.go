// Package mesos runs the scheduler on Apache Mesos, as a framework on the v1
// HTTP API.
//
// The [Driver] turns the master's events into the core's and the core's orders
// into calls. Whatever is particular to Mesos stays here: leaders, reconnection,
// reconciliation, reservations, maintenance and sandboxes.
package mesos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"sync"
	"time"

	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Options is what a run asks of its driver, beyond the settings.
type Options struct {
	// Nodes picks the run's nodes. Nil picks all.
	Nodes func(scheduler.NodeInfo) bool
	// GPUs says that some task needs GPUs. Mesos offers nodes that have them
	// only to frameworks that ask.
	GPUs bool
	// OnMessage receives what executors send to the framework. It must not block.
	OnMessage func(from scheduler.AttemptID, data []byte)
}

// Driver is a [cluster.Cluster] on Mesos. It serves one run.
type Driver struct {
	client   *wire.Client
	settings configs.Mesos
	options  Options
	timing   timing
	// dockerUser is the settings' user as Docker needs it.
	dockerUser string

	// These are set by Start.
	run       cluster.Run
	framework framework
	outputs   *fetcher
	stop      context.CancelFunc
	watchers  sync.WaitGroup
	// saving is held, before mu, while the node table is written.
	saving sync.Mutex

	// mu guards the rest. Events are posted under it, which keeps them in order.
	mu sync.Mutex
	// sub is nil while the driver is not subscribed.
	sub *subscription
	// cause is why the last subscription broke, and heard when it had last brought an event.
	cause error
	heard time.Time
	// ended is why the driver has given up, if it has.
	ended   error
	closing bool
	warned  map[string]bool

	nodes     nodeTable
	lastOffer scheduler.OfferID
	live      map[scheduler.AttemptID]*attempt
	receipts  receipts
	// reserving is set once the master has granted any reservation.
	reserving bool
}

var _ cluster.Cluster = (*Driver)(nil)

// timing is how often the driver does things and how long it waits. Tests quicken it.
type timing struct {
	// tick is the period of the driver's timers, and the shortest backoff.
	tick, maxBackoff time.Duration
	// start is how long Start tries masters that do not answer. election is how
	// long it waits for masters that have no leader, and Close for anything.
	start, election time.Duration
	// remind is the time between warnings during an outage.
	remind time.Duration
	// list and reconcile are the periods of listing agents and reconciling tasks.
	list, reconcile time.Duration
	// answer is how long a launch or a reservation may go without one.
	answer time.Duration
}

var defaultTiming = timing{
	tick: 500 * time.Millisecond, maxBackoff: 8 * time.Second,
	start: 2 * time.Second, election: 20 * time.Second,
	remind: 30 * time.Second,
	list:   15 * time.Second, reconcile: 2 * time.Minute,
	answer: 10 * time.Second,
}

// New returns a driver for the masters at HOST:PORT[,...] or zk://HOST:PORT/PATH.
// The settings are as the loader gives them, with the secret read from its
// file. New makes no connection, so any error is a mistake in them.
func New(master string, settings configs.Mesos, options Options) (*Driver, error) {
	client, err := wire.NewClient(master, settings)
	if err != nil {
		return nil, err
	}
	settings.Name = cmp.Or(settings.Name, "Rheostat")
	settings.Role = cmp.Or(settings.Role, "*")
	if settings.Reserve && settings.Role == "*" {
		return nil, errors.New(`mesos.reserve: nothing can be reserved for the role "*"; set mesos.role`)
	}
	account, err := user.Current()
	if settings.User != "" && (err != nil || account.Username != settings.User) {
		account, err = user.Lookup(settings.User)
	}
	// Docker looks for a name among the image's users, so it is given ids where they are known.
	dockerUser := settings.User
	if err == nil {
		settings.User, dockerUser = account.Username, account.Uid+":"+account.Gid
	} else if settings.User == "" {
		return nil, fmt.Errorf("mesos.user: set it to the user that tasks run as, since the current one is unknown: %w", err)
	}
	options.GPUs = options.GPUs || settings.GPUs
	if options.Nodes == nil {
		options.Nodes = func(scheduler.NodeInfo) bool { return true }
	}
	return &Driver{
		client: client, settings: settings, options: options, timing: defaultTiming, dockerUser: dockerUser,
		warned: map[string]bool{}, nodes: newNodeTable(),
		live: map[scheduler.AttemptID]*attempt{}, receipts: newReceipts(),
	}, nil
}

// Start implements [cluster.Cluster].
func (d *Driver) Start(ctx context.Context, run cluster.Run) error {
	d.run, d.framework = run, newFramework(run.ID)
	if run.Resumed {
		if err := d.nodes.load(run.Dir); err != nil && !run.Stopping {
			return err
		}
	}
	var first *subscription
	err := d.retry(ctx, d.timing.start, func() (err error) {
		first, err = d.join(ctx)
		return err
	})
	if err != nil {
		return d.unusable(err)
	}
	if d.client.Exposes(first.Leader) {
		d.warn("the Mesos secret goes to %s unencrypted; set mesos.tls", first.Leader)
	}
	ctx, d.stop = context.WithCancel(context.WithoutCancel(ctx))
	d.mu.Lock()
	d.outputs = startFetcher(d.client, run, d.timing.list)
	d.mu.Unlock()
	d.attach(first, run.Adopt)
	d.watchers.Go(func() { d.stayConnected(ctx, first) })
	return nil
}

// Do implements [cluster.Cluster]. While the master is out of reach, launches
// are reported lost and the other orders are dropped: the core repeats its
// kills, and agents their updates.
func (d *Driver) Do(orders *scheduler.Orders) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.reply(orders.Replies)
	d.acknowledge(orders.Acks)
	if d.sub == nil {
		return
	}
	// A kill must not overtake its launch, nor a revival the filter that it clears.
	var kills []*sched.Call
	for _, kill := range orders.Kills {
		kills = append(kills, calls.Kill(d.run.Key(kill.Attempt), d.agentOf(kill.Attempt)))
	}
	d.sub.SendAfter(kills...)
	if orders.Revive {
		d.sub.SendAfter(calls.Revive())
	}
	// Only what is offered can be reserved, so a run that reserves keeps listening.
	if orders.Suppress && !d.settings.Reserve {
		d.sub.SendAfter(calls.Suppress())
	}
}

func (d *Driver) unusable(err error) error {
	return fmt.Errorf("cannot use the Mesos master at %v: %w", d.client, err)
}

func (d *Driver) warn(format string, args ...any) {
	d.run.Post(scheduler.Warning{Message: fmt.Sprintf(format, args...)})
}

// warnOnce gives one warning on each topic. Topics are kept, so none is a task.
func (d *Driver) warnOnce(topic, format string, args ...any) {
	if !d.warned[topic] {
		d.warned[topic] = true
		d.warn(format, args...)
	}
}
