// Package agent is the node daemon, which samples a node's power, splits it among
// tasks, advertises watts to Mesos and holds caps. It has the daemon's HTTP API
// and that API's client.
package agent

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/attribution"
	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Role says which of its jobs an agent does.
type Role int

const (
	// Daemon does them all, for the tasks of a Mesos agent.
	Daemon Role = iota
	// Embedded measures and caps, for the tasks given to [Agent.TaskStarted].
	Embedded
	// Observer is Embedded, but leaves the limits and the state directory alone.
	Observer
	// Remote measures another machine through its pmcd, and does nothing else.
	Remote
)

// Options is what a program decides for its agent. The zero value is a silent daemon.
type Options struct {
	Role Role
	Log  *slog.Logger
	// Sysfs, if set, stands in for the directory in the settings.
	Sysfs rapl.FS
	// Resume, if set, is the file that an earlier agent gave to [Agent.CheckpointTo].
	Resume string
	// Uncapped says that no cap is expected, so nothing is written to a GPU until one comes.
	Uncapped bool
}

// period is the time between readings of the meters that give watts and not joules.
func (o Options) period(s Settings) time.Duration {
	if o.Role == Observer {
		return minSpacing
	}
	return min(max(s.Interval.Duration(), minSpacing), time.Second)
}

// startPatience is how long a start waits for a GPU driver or a BMC. Until they answer,
// the samples are gaps.
const startPatience = 5 * time.Second

// Agent is a running agent. It is safe for concurrent use.
type Agent struct {
	log     *slog.Logger
	epoch   string
	born    time.Time
	tasks   *attribution.Tracker
	leases  *leases
	stop    context.CancelFunc
	running sync.WaitGroup
	// readOnly is set for a daemon with no token.
	readOnly        bool
	calibrationPath string
	tasksExpected   chan struct{}
	checkpoints     checkpointer

	// These belong to the goroutine that samples. zones is the most packages and DRAM
	// that a sample has had.
	devices *device.Set
	usage   func() usage
	zones   int

	mu          sync.Mutex
	settings    Settings
	certificate *tls.Certificate
	schedule    schedule
	rating      rating
	history     history
	warnings    []string
	advertiser  *advertiser
}

// Start undoes whatever an earlier agent left behind, takes a first sample and
// goes on sampling until [Agent.Close]. ctx bounds only the start.
func Start(ctx context.Context, s Settings, o Options) (*Agent, error) {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.Sysfs == nil {
		o.Sysfs = rapl.Dir(s.Sysfs)
	}
	a := &Agent{log: o.Log, epoch: rand.Text(), born: time.Now(), settings: s, tasksExpected: make(chan struct{}, 1)}
	a.rating.boards = map[string]extremes{}
	var err error
	// The limits come first, so that they are restored even if the rest fails.
	if a.leases, err = openLeases(s, o); err != nil {
		return nil, err
	}
	if err := a.open(ctx, s, o); err != nil {
		return nil, errors.Join(err, a.leases.close())
	}
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	a.stop, a.schedule = stop, newSchedule()
	a.running.Go(func() { a.keepSampling(background) })
	a.running.Go(func() { a.watchTasks(background) })
	// Counters that do not move yet are no reason not to serve.
	a.sampleSoon(ctx, minSpacing)
	if a.advertiser != nil {
		a.running.Go(func() { a.advertiser.provider.Run(background) })
	}
	return a, nil
}

func (a *Agent) open(ctx context.Context, s Settings, o Options) (err error) {
	if o.Role == Remote {
		// A scheduler has one of these for each node, and this machine says nothing of theirs.
		a.history.keep, a.usage = 60, func() usage { return usage{} }
	} else {
		used, _ := device.ReadUsage() // What cannot be read shows as 0.
		a.history.keep, a.usage, a.calibrationPath = 3600, followUsage(used), filepath.Join(s.stateDir(), calibrationFile)
	}
	tasks := attribution.Config{LocalOnly: true, Warn: func(message string) { a.log.Warn(message) }}
	if o.Role == Daemon {
		if err := a.openDaemon(s, &tasks); err != nil {
			return err
		}
	}
	if err := a.rating.loadCalibration(a.calibrationPath); err != nil {
		return err
	}
	a.tasks = attribution.New(tasks)
	if a.devices, err = a.openDevices(ctx, s, o); err != nil {
		return err
	}
	if o.Role == Embedded {
		a.checkpoints.latest.Boot = bootID()
		a.resume(o.Resume)
	}
	a.rating.source, a.rating.rated, a.warnings = a.devices.Source(), a.leases.rated(), a.devices.Warnings()
	if a.rating.source == scheduler.SourceModel {
		a.leases.forbid(errEstimated)
	}
	a.rating.derive(s)
	a.checkRange()
	return nil
}

func (a *Agent) openDevices(ctx context.Context, s Settings, o Options) (_ *device.Set, err error) {
	c := device.Config{
		Source: scheduler.Source(s.Source), Sysfs: o.Sysfs, PMCD: s.PMCD, Model: a.modelWatts, Remote: o.Role == Remote,
		Exclude: s.Exclude, Boards: a.leases.hardware.boards, Period: o.period(s), Patience: startPatience,
	}
	if s.BMC != "" {
		controller := bmc.Config{Address: s.BMC, CredentialsFile: s.BMCCredentialsFile, CAFile: s.BMCCAFile, Insecure: s.BMCInsecure}
		if c.BMC, err = bmc.New(controller); err != nil {
			return nil, fault.Inputf("bmc: %w", err)
		}
		if c.Protocol = controller.Protocol(); o.Role == Observer {
			c.Patience = time.Minute // Its user waits for one figure, and a gap would be a failure.
		}
	}
	return device.Open(ctx, c)
}

// openDaemon adds what serving the network and a Mesos agent takes.
func (a *Agent) openDaemon(s Settings, tasks *attribution.Config) (err error) {
	a.readOnly, tasks.LocalOnly, tasks.SlurmNode = s.Token == "", false, s.SlurmNode
	if a.certificate, err = loadCertificate(s); err != nil {
		return fault.Input(err)
	}
	if tasks.Mesos, err = mesosClient(s); err != nil {
		return fault.Input(err)
	}
	if tasks.Mesos != nil {
		a.advertiser, err = newAdvertiser(tasks.Mesos, s, a.log)
	}
	// Samples that are far apart would miss the first task.
	if tasks.Mesos != nil || s.Interval > 1 {
		a.expectTasks()
	}
	return err
}

// checkRange catches what the settings cannot, since one of the two may be derived.
func (a *Agent) checkRange() {
	if n := a.rating.node; n.Max > 0 && n.Idle >= n.Max {
		a.log.Warn("idle is not below the maximum, so tasks are left no watts; mend idle_watts or max_watts", "idle", n.Idle, "max", n.Max)
	}
}

// Close stops the agent, and restores the limits unless the cap is [Hold] or [Drain].
// The latter is left to the next agent or to [GuardLimits].
func (a *Agent) Close() error {
	err := a.leases.close()
	a.stop()
	a.running.Wait()
	return errors.Join(err, a.devices.Close())
}

// Node describes the node as it is now.
func (a *Agent) Node(context.Context) (Node, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.node(), nil
}

func (a *Agent) node() Node {
	node := a.rating.node
	latest := a.history.latest()
	node.Epoch, node.Seq, node.Gap, node.Now = a.epoch, latest.Seq, latest.Gap, a.clock(time.Now())
	node.ReadOnly, node.Warnings = a.readOnly, slices.Concat(a.warnings, node.Warnings)
	if node.Source != scheduler.SourceModel {
		node.Boards = a.describeBoards()
	}
	a.leases.describe(&node)
	if node.CanCap && a.settings.MinWatts > 0 {
		node.MinCap = a.settings.MinWatts
	}
	if a.advertiser != nil {
		node.Offered, node.OfferError = a.advertiser.offered(), a.advertiser.status.Load().Problem
	}
	return node
}

func (a *Agent) clock(t time.Time) units.Seconds {
	return units.Seconds(a.born.UnixMicro()+t.Sub(a.born).Microseconds()) / 1e6
}

// SetCap sets or renews a cap, and returns once it has been read back.
func (a *Agent) SetCap(_ context.Context, request CapRequest) (Cap, error) {
	return a.leases.set(request)
}

// Release restores the node's original limits. It is safe to repeat.
func (a *Agent) Release(_ context.Context, claim Claim) error { return a.leases.release(claim) }

// TaskStarted begins to attribute energy to a process and its descendants. gpus are
// the indices or UUIDs of the boards that it holds.
func (a *Agent) TaskStarted(key string, pid int, gpus []string) {
	a.checkpoints.Lock()
	defer a.checkpoints.Unlock()
	a.tasks.Started(key, pid)
	a.tasks.Holds(key, gpus)
	a.storeCheckpoint()
	a.expectTasks()
}

// TaskExited gives the CPU time of that whole tree. The next sample lists the task
// as ended.
func (a *Agent) TaskExited(key string, cpu units.Seconds) { a.tasks.Exited(key, cpu) }

// Reload takes up new settings, or none of them if it fails. Those that name the
// hardware, an address or the state directory need a restart, and are logged.
func (a *Agent) Reload(s Settings) error {
	certificate, err := loadCertificate(s)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	old := a.settings
	if (s.Token == "") != (old.Token == "") || (s.CertFile == "") != (old.CertFile == "") {
		return errors.New("adding or removing the token or TLS needs a restart")
	}
	next := old
	next.Interval, next.IdleWatts, next.MaxWatts, next.Curve = s.Interval, s.IdleWatts, s.MaxWatts, s.Curve
	next.Watts, next.MinWatts = s.Watts, s.MinWatts
	next.Token, next.TokenFile, next.PublicMetrics = s.Token, s.TokenFile, s.PublicMetrics
	next.CertFile, next.KeyFile = s.CertFile, s.KeyFile
	if !reflect.DeepEqual(next, s) {
		a.log.Warn("changes to source, sysfs, pmcd, exclude, bmc*, state_dir, listen, advertise_caps, slurm_node and mesos_* take effect only at a restart")
	}
	a.settings, a.certificate = next, certificate
	if next.Interval > 1 {
		a.expectTasks()
	}
	a.leases.recheck()
	a.rerate()
	a.checkRange()
	return nil
}

// rerate derives the node's figures again, and passes them on to Mesos.
func (a *Agent) rerate() {
	before := a.rating.node
	a.rating.rated = a.leases.rated()
	a.rating.derive(a.settings)
	node := a.node()
	if node.Watts != before.Watts && node.Seq > 1 {
		a.log.Info("the node's watts have changed", "watts", node.Watts, "from", node.WattsFrom, "idle", node.Idle)
	}
	if a.advertiser != nil {
		a.advertiser.follow(node, a.settings.AdvertiseCaps)
	}
}
