package doctorcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/fleet"
	"github.com/rheostat-sched/rheostat/pcp"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// patience bounds each check that has no time limit of its own.
const patience = 5 * time.Second

func checkNode(ctx context.Context, c *chart, settings configs.Run, runsTasks bool) {
	c.section("This node")
	local := settings.Local
	metering := fleet.Metering(local)
	zones, err := rapl.Zones(rapl.Dir(local.Sysfs))
	if err != nil {
		metering.Exclude = append(slices.Clone(metering.Exclude), "rapl")
	} else {
		c.ok("zones", "%s", describeZones(zones))
	}
	switch {
	case checkCounters(ctx, c, metering, runsTasks && !settings.Agents.AllowUnmeasured):
		if err != nil {
			c.note("zones", "%v", err)
		}
		checkLimits(c, metering, zones)
	case err == nil:
	case errors.Is(err, rapl.ErrAbsent) && !runsTasks:
		c.note("zones", "no RAPL here, which matters only if tasks run here")
	case !runsTasks:
		c.note("zones", "%v. That matters only if tasks run here", err)
	default:
		c.warn("zones", "%v. A local run estimates power from CPU use instead, and sets no caps", err)
	}
	checkPCP(ctx, c, net.JoinHostPort("127.0.0.1", strconv.Itoa(settings.PCP.Port)))
}

func describeZones(zones []rapl.Zone) string {
	var names []string
	for _, z := range zones {
		switch {
		case !z.Kind.Counted():
			names = append(names, z.Name+" (not in the total)")
		case z.Rated > 0:
			names = append(names, fmt.Sprintf("%s (rated %s)", z.Name, z.Rated))
		default:
			names = append(names, z.Name)
		}
	}
	return strings.Join(names, ", ")
}

// checkCounters takes a real reading, as an agent does, and reports false if there is no meter.
func checkCounters(ctx context.Context, c *chart, metering agent.Metering, needed bool) (metered bool) {
	a, err := agent.Start(ctx, agent.Settings{Metering: metering}, agent.Options{Role: agent.Observer})
	if errors.Is(err, rapl.ErrUnreadable) {
		c.warn("counters", "%v. Until then a local run estimates power from CPU use or measures only its GPUs, and an agent does not start", err)
		return true
	} else if err != nil {
		c.problem(needed, "counters", err)
		return true
	}
	defer a.Close()
	node, _ := a.Node(ctx) // an agent in this process always answers
	for _, warning := range node.Warnings {
		c.warn("devices", "%s", warning)
	}
	if node.Source == scheduler.SourceModel {
		return false
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		page, _ := a.Samples(ctx, 0, true)
		if at := slices.IndexFunc(page.Samples, func(s agent.Sample) bool { return s.Gap == "" }); at >= 0 {
			describeDevices(c, page.Node, page.Samples[at])
			c.ok("counters", "readable, at %s now for %s", page.Samples[at].Watts, page.Node.Scope())
			checkRating(c, "watts", page.Node)
			return true
		}
		if time.Now().After(deadline) {
			c.problem(needed, "counters", fmt.Errorf("no reading: %s", cmp.Or(page.Node.Gap, "they do not move")))
			return true
		}
	}
}

func describeDevices(c *chart, node agent.Node, s agent.Sample) {
	for _, zone := range s.Zones {
		watts := zone.Joules.Per(s.End - s.Start)
		if at := slices.IndexFunc(node.Boards, func(b agent.Board) bool { return b.Zone == zone.Name }); at >= 0 {
			b, limit := node.Boards[at], "no limit"
			if b.Limit > 0 {
				limit = "a limit of " + b.Limit.String()
			}
			c.ok(b.Zone, "%s, at %s now, with %s", cmp.Or(b.Model, b.ID), watts, limit)
		} else if zone.Name == "rest" {
			c.ok("rest", "the whole node draws %s more than its other zones", watts)
		}
	}
}

// checkRating warns of an idle or a maximum that tasks' watts cannot rest on.
func checkRating(c *chart, subject string, n agent.Node) {
	const remedy = "run 'rheostat agent calibrate' on the node while it is quiet, or set its idle_watts and max_watts"
	switch {
	case n.Source == scheduler.SourceModel:
		c.warn(subject, "its power is modelled from CPU use, not measured; 'rheostat doctor' on the node says why")
	case n.Max == 0:
		c.warn(subject, "its maximum power is not known, so it advertises no watts; %s", remedy)
	case n.IdleFrom == agent.FromEstimate && len(n.Boards) > 0:
		c.warn(subject, "its idle power of %s is a guess until its processors and GPUs have been seen idle, and tasks' joules depend on it; let them rest, or set its idle_watts", n.Idle)
	case n.IdleFrom == agent.FromEstimate:
		c.warn(subject, "its idle power of %s is a guess, and tasks' joules depend on it; %s", n.Idle, remedy)
	}
}

func checkLimits(c *chart, metering agent.Metering, zones []rapl.Zone) {
	switch state, partly, err := agent.InspectLimits(metering); {
	case err != nil:
		c.warn("caps", "%v. A budget is kept on this node by admission alone", err)
	case state == agent.LimitsInUse:
		c.note("caps", "a running agent has charge of the limits, so they were not tried; its GET /v1/node has can_cap")
	case state == agent.LimitsLeftCapped:
		c.warn("caps", "an agent that is no longer running left this node capped; lift that with 'rheostat agent restore --force'")
	case partly != "":
		c.note("caps", "this node can be capped, but %s", partly)
	default:
		c.ok("caps", "the limits are not locked, and can be set")
		for _, z := range zones {
			if limit, err := z.Limit(); err == nil && z.Kind == rapl.Package && limit.Enabled && limit.Watts() < z.Rated/2 {
				c.warn("caps", "%s is limited to %s of its %s, and runs leave it so; unless that is meant, reboot to get the firmware's limit back", z.Name, limit.Watts(), z.Rated)
			}
		}
	}
}

// checkPCP finds nothing fatal: a run that needs PCP reaches it in its own checks.
func checkPCP(ctx context.Context, c *chart, address string) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	meter, err := pcp.Dial(ctx, address, pcp.Options{Power: true})
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		c.note("PCP", "no pmcd at %s; install and start one only if you want the pcp settings", address)
		return
	} else if err != nil {
		c.warn("PCP", "%v", err)
		return
	}
	defer meter.Close()
	c.ok("PCP", "pmcd at %s serves the energy of: %s", address, strings.Join(meter.Domains(), ", "))
}
