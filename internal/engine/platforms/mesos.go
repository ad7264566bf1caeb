package platforms

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/cluster/mesos"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/engine/sleep"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Mesos is an Apache Mesos cluster with a power agent on each node.
var Mesos = platform.Kind{
	Name:     "mesos",
	Traits:   platform.Traits{Pinned: []string{"mesos.role", "mesos.reserve"}},
	Forms:    []string{"HOST:PORT", "zk://HOST:PORT/PATH"},
	Accepts:  func(master string) bool { return strings.Contains(master, ":") },
	Diagnose: diagnoseMesos,
	Open:     openMesos,
}

func newDriver(run platform.Run) (*mesos.Driver, error) {
	driver, err := mesos.New(run.Settings.Master, run.Settings.Mesos, mesos.Options{Nodes: run.Nodes, GPUs: run.GPUs})
	return driver, fault.Input(err)
}

func openMesos(run platform.Run) (platform.Platform, error) {
	driver, err := newDriver(run)
	if err != nil {
		return nil, err
	}
	p := newLive(run)
	p.cluster = driver
	if p.board, err = sleep.New(run, p.run, driver); err != nil {
		return nil, fault.Input(err)
	} else if p.board != nil {
		p.run.Post = p.board.Post
	}
	p.list = func(ctx context.Context) ([]scheduler.NodeInfo, error) {
		survey, err := driver.Probe(ctx)
		if err == nil && len(survey.Nodes) == 0 {
			message := "the master has no node for this run yet"
			for _, name := range slices.Sorted(maps.Keys(survey.LeftOut)) {
				message += fmt.Sprintf("; %s: %s", name, survey.LeftOut[name])
			}
			p.post(scheduler.Warning{Message: message})
		}
		return survey.Nodes, err
	}
	return p, nil
}

func diagnoseMesos(ctx context.Context, run platform.Run, c platform.Findings) ([]scheduler.NodeInfo, error) {
	driver, err := newDriver(run)
	if err != nil {
		return nil, err
	}
	survey, err := driver.Probe(ctx)
	if err != nil {
		return nil, err
	}
	c.OK("master", "%s leads, with Mesos %s", survey.Leader, survey.Version)
	if principal := run.Settings.Mesos.Principal; principal != "" {
		c.OK("credentials", "the master lets %s in", principal)
	} else {
		c.OK("credentials", "the master asks for none")
	}
	for _, r := range survey.Reservations {
		c.Warn(r.Host, "run %s has it reserved; if that run is dead, clear up with 'rheostat unreserve %[1]s --master %s'", r.Run, survey.Leader)
	}
	for _, name := range slices.Sorted(maps.Keys(survey.LeftOut)) {
		c.Warn(name, "left out: %s", survey.LeftOut[name])
	}
	for _, check := range driver.CheckAgents(ctx, survey, run.Scenario.Tasks) {
		for _, warning := range check.Warnings {
			c.Warn(check.Node, "%s", warning)
		}
		if check.Err != nil {
			c.Fail(check.Node, check.Err)
		}
	}
	if len(survey.Nodes) == 0 {
		c.Fail("nodes", errors.New("the master has none for this run; start a Mesos agent, or widen the nodes setting"))
	}
	return survey.Nodes, nil
}
