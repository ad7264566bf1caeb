package doctorcmd

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/fleet"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/sleep"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// probesAtOnce bounds the connections to power agents.
	probesAtOnce = 128
	// mostSkew is the difference between clocks that passes without a word.
	mostSkew units.Seconds = 1
)

func checkCluster(ctx context.Context, c *chart, kind platform.Kind, settings configs.Run) []scheduler.NodeInfo {
	c.section("The cluster")
	nodes, err := engine.Diagnose(ctx, kind, settings, findings{c})
	if err != nil {
		c.fail("master", err)
		return nil
	}
	checkAgents(ctx, c, kind, settings, nodes)
	return nodes
}

// checkSleepers names the nodes that a run has put to sleep, less those that are up.
func checkSleepers(c *chart, up []scheduler.NodeInfo) {
	left, err := sleep.FindLeft()
	left = slices.DeleteFunc(left, func(l sleep.Left) bool {
		return slices.ContainsFunc(up, func(n scheduler.NodeInfo) bool { return n.Name == l.Node })
	})
	if len(left) == 0 && err == nil {
		return
	}
	c.section("Sleeping nodes")
	for _, l := range left {
		c.warn(l.Node, "run %s has it asleep; if that run is dead, wake it with 'rheostat run --resume %s --stop', or start the server again. If you have seen to it, remove %s", l.Run, l.Dir, l.Path)
	}
	if err != nil {
		c.warn("note", "%v", err)
	}
}

// findings is a chart as [platform.Findings].
type findings struct{ *chart }

func (f findings) OK(subject, format string, args ...any)   { f.ok(subject, format, args...) }
func (f findings) Warn(subject, format string, args ...any) { f.warn(subject, format, args...) }
func (f findings) Fail(subject string, err error)           { f.fail(subject, err) }

func checkAgents(ctx context.Context, c *chart, kind platform.Kind, settings configs.Run, nodes []scheduler.NodeInfo) {
	findings, errs := make([]fleet.Finding, len(nodes)), make([]error, len(nodes))
	var probes errgroup.Group
	probes.SetLimit(probesAtOnce)
	for i, node := range nodes {
		probes.Go(func() error {
			findings[i], errs[i] = fleet.Probe(ctx, settings, node)
			return nil
		})
	}
	_ = probes.Wait() // each node's error is in errs
	for i, node := range nodes {
		if errs[i] != nil {
			c.problem(kind.NeedsAgents(settings), node.Name, errs[i])
		} else {
			describeAgent(c, kind, node, findings[i])
		}
	}
	if slices.ContainsFunc(findings, func(f fleet.Finding) bool { return f.TokenExposed }) {
		c.warn("token", "it crosses the network unencrypted; give the agents a cert_file, and set agents.ca_file")
	}
}

func describeAgent(c *chart, kind platform.Kind, node scheduler.NodeInfo, f fleet.Finding) {
	name, through := node.Name, "its agent at "+f.Address
	if f.ThroughPCP {
		through = "its pmcd"
	}
	c.ok(name, "%s answers (source: %s, idle: %s, maximum: %s, clock: %+.2f s)", through, f.Source, known(f.Idle), known(f.Max), f.Skew)
	if len(f.Boards) > 0 || slices.Contains(f.Domains, scheduler.DomainNode) {
		c.ok(name, "its power covers %s (GPUs: %d)", f.Scope(), len(f.Boards))
	}
	for _, warning := range f.Warnings {
		c.warn(name, "%s", warning)
	}
	checkRating(c, name, f.Node)
	switch {
	case kind.Inventory:
	case node.Total.Watts > 0:
		c.ok(name, "its offers have %s", units.Watts(node.Total.Watts.Float()))
	case f.OfferError != "":
		c.warn(name, "its offers have no watts: %s", f.OfferError)
	case f.Offered > 0:
		c.warn(name, "its offers have no watts, though its Mesos agent has %s: they are reserved for others", f.Offered)
	default:
		c.warn(name, "its offers have no watts, so other frameworks cannot see them; its power agent needs --mesos-agent and a known maximum, or see 'rheostat agent resources'")
	}
	switch {
	case f.Cap != nil:
		c.warn(name, "it is capped at %s by %s; wait for that to end, or lift it with DELETE /v1/cap", f.Cap.Watts, cmp.Or(f.Cap.Request.Holder, "the operator"))
	case f.ThroughPCP:
		c.warn(name, "PCP sets no caps; to cap it, start 'rheostat agent' there")
	case f.ReadOnly:
		c.warn(name, "its agent has no token, and so takes no caps; start it with --token-file")
	case !f.CanCap:
		c.warn(name, "it cannot be capped, so a budget is kept there by admission alone: %s", f.CannotCap)
	case f.PartlyCapped != "":
		c.note(name, "it can be capped, but %s", f.PartlyCapped)
	}
	if max(f.Skew, -f.Skew) > mostSkew+f.RoundTrip/2 {
		c.warn(name, "its clock is %+.1f s from this machine's, which shifts the times of tasks that end in an outage; run NTP on both, then restart its agent", f.Skew)
	}
}

func known(watts units.Watts) string {
	if watts == 0 {
		return "unknown"
	}
	return watts.String()
}
