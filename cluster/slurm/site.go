package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Site tells the core of everybody's jobs, and closes the nodes that the core names. It
// never starts, alters or ends a job.
type Site struct {
	poller
	options SiteOptions
	roster  *roster
	watch   watch
	closure closure
	sleeper sleeper
	notes   notes
}

// SiteOptions is how a site is governed.
type SiteOptions struct {
	configs.Slurm
	// Picks says which nodes are, and Known are those of a run that is resumed.
	Picks func(scheduler.NodeInfo) bool
	Known []scheduler.NodeInfo
	// Past is what the journal has of jobs, up to the time Since.
	Past  Past
	Since units.Seconds
	// Lease is how long a cap outlives the governor. A reservation lasts twice that.
	Lease units.Seconds
	// SleepAfter is how long a node is idle before it is put to sleep, or 0 for ever.
	SleepAfter units.Seconds
	StaysOn    func(scheduler.NodeInfo) bool
	// DryRun has nothing changed in Slurm. Notice is told what is done, or would be.
	DryRun bool
	Notice func(string)
}

// Past is what a governor has recorded.
type Past interface {
	// Running returns the jobs that it takes to be, at its start.
	Running() []string
	// Started returns when the latest job with an id started, or the zero time.
	Started(job string) time.Time
}

// NewSite reaches nothing.
func NewSite(options SiteOptions) (s *Site, err error) {
	s = &Site{options: options}
	s.notes.site, s.notes.waiting = s, map[string]note{}
	s.roster, err = newRoster(options.Slurm, options.Picks, options.Known)
	return s, err
}

// Probe returns the nodes that are on, and changes nothing.
func (s *Site) Probe(ctx context.Context) ([]scheduler.NodeInfo, error) {
	nodes, err := ctl.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	infos, err := s.roster.survey(nodes)
	if err != nil {
		return nil, err
	}
	off := map[string]bool{}
	for i := range nodes {
		off[nodes[i].Name] = nodes[i].Off()
	}
	return slices.DeleteFunc(infos, func(info scheduler.NodeInfo) bool { return off[info.Name] }), nil
}

// Start implements [cluster.Cluster].
func (s *Site) Start(ctx context.Context, run cluster.Run) error {
	s.run = run
	s.watch = newWatch(&s.poller, s.roster, s.options.Past, s.options.Since)
	s.closure.site, s.closure.name, s.closure.length = s, reservationPrefix+run.ID, max(2*s.options.Lease.Duration(), leastReservation)
	s.sleeper = sleeper{site: s, idleSince: map[string]time.Time{}}
	return s.start(ctx, s.poll, s.closure.watchLapse, s.notes.write)
}

// wantsNodes matches the reasons of a job that would start if it had the nodes.
var wantsNodes = regexp.MustCompile(`^(None|Resources|Priority|ReqNodeNotAvail|Nodes.required)`)

// poll closes nodes before it lists the jobs, so that none can have started unseen on a
// node that it reports as closed.
func (s *Site) poll(ctx context.Context) error {
	access, err := s.closure.enforce(ctx)
	if err != nil {
		return err
	}
	nodes, err := ctl.Nodes(ctx)
	if err != nil {
		return err
	}
	jobs, err := ctl.Jobs(ctx)
	if err != nil {
		return err
	}
	members, events := s.digest(nodes, jobs, s.watch.missed(ctx), &access)
	s.closure.report(events, access)
	s.sleeper.look(ctx, members, access)
	return nil
}

// digest returns the news in one look at the cluster, and completes its access.
func (s *Site) digest(nodes []ctl.Node, jobs, missed []ctl.Job, access *scheduler.Access) ([]*member, []scheduler.Event) {
	members, events := s.roster.update(nodes)
	events = s.watch.update(events, jobs, missed)
	// blocked are the partitions with a job that none of the open nodes could ever run.
	blocked := map[string]bool{}
	var booting []string
	for i := range jobs {
		switch j := &jobs[i]; j.State {
		case ctl.Pending:
			if access.Waiting = access.Waiting || wantsNodes.MatchString(j.Reason); strings.HasPrefix(j.Reason, "ReqNodeNotAvail") {
				for partition := range strings.SplitSeq(j.Partition, ",") {
					blocked[partition] = true
				}
			}
		case ctl.Configuring:
			booting = append(booting, ctl.Hosts(j.NodeList)...)
		}
	}
	for _, m := range members {
		a := access.Nodes[m.Name]
		a.Wanted = slices.ContainsFunc(m.Partitions, func(p string) bool { return blocked[strings.TrimSuffix(p, "*")] })
		if a.Barred, a.Asleep = m.Barred(), m.Off() && !m.Is("powering_up") && m.Used.CPU == 0; a != (scheduler.NodeAccess{}) {
			access.Nodes[m.Name] = a
		}
	}
	for _, name := range booting {
		access.Nodes[name] = scheduler.NodeAccess{Promised: true}
	}
	return members, events
}

// Do implements [cluster.Cluster].
func (s *Site) Do(orders *scheduler.Orders) {
	if orders.Closure != nil {
		s.closure.order(*orders.Closure)
	}
}

// Close implements [cluster.Cluster]. After a detach the reservation lapses, unless the
// next governor renews it.
func (s *Site) Close(ctx context.Context, detach bool) error {
	if s.halt(); detach {
		return nil
	}
	s.closure.order(scheduler.Closure{})
	if _, err := s.closure.enforce(ctx); err != nil {
		return fmt.Errorf("the reservation %s, if there is one, is left to lapse within %v: %w", s.closure.name, s.closure.length, err)
	}
	return nil
}

// change makes a change to the cluster, unless this is a dry run, and tells of it.
func (s *Site) change(what string, do func() error) error {
	if s.options.DryRun {
		s.options.Notice("would " + what)
		return nil
	}
	if err := do(); err != nil {
		return fmt.Errorf("cannot %s: %w", what, err)
	}
	return nil
}

// complaint is an error that is told once for as long as it lasts.
type complaint struct{ told bool }

func (c *complaint) note(p *poller, err error, remedy string) {
	if err != nil && !c.told && !errors.Is(err, context.Canceled) {
		p.warn("%v; %s", err, remedy)
	}
	c.told = err != nil
}
