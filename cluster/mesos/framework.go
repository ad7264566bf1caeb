package mesos

import (
	"context"
	"crypto/rand"
	"os"
	"slices"
	"strconv"
	"strings"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/cluster/mesos/internal/wire"
)

const (
	// runLabel marks a run's framework and reservations with its id.
	runLabel = "rheostat.run"
	// processLabel tells apart the schedulers that have served one framework.
	processLabel = "rheostat.process"
)

// framework is who a run is to the master. Mesos accepts an id that it never
// issued, so the id is derived from the run's and need not be stored.
type framework struct {
	run string
	// generation counts from 1. It rises when a resumed run finds its framework removed.
	generation int
	process    string
}

func newFramework(run string) framework {
	return framework{run: run, generation: 1, process: rand.Text()}
}

func (f framework) prefix() string { return "rheostat-" + f.run + "." }

func (f framework) id() string { return f.prefix() + strconv.Itoa(f.generation) }

// generationOf returns 0 for a framework that is not this run's.
func (f framework) generationOf(info *api.FrameworkInfo) int {
	suffix, ours := strings.CutPrefix(info.GetID().GetValue(), f.prefix())
	generation, err := strconv.Atoi(suffix)
	if !ours || err != nil {
		return 0
	}
	return generation
}

func (d *Driver) frameworkInfo() *api.FrameworkInfo {
	info := &api.FrameworkInfo{
		ID:              &api.FrameworkID{Value: d.framework.id()},
		Name:            d.settings.Name,
		User:            d.settings.User,
		Roles:           []string{d.settings.Role},
		Principal:       optional(d.settings.Principal),
		Checkpoint:      new(true),
		FailoverTimeout: new(float64(d.settings.FailoverTimeout)),
		Labels: &api.Labels{Labels: []api.Label{
			{Key: runLabel, Value: new(d.run.ID)},
			{Key: processLabel, Value: new(d.framework.process)},
		}},
		Capabilities: []api.FrameworkInfo_Capability{
			{Type: api.FrameworkInfo_Capability_MULTI_ROLE},
			{Type: api.FrameworkInfo_Capability_PARTITION_AWARE},
			{Type: api.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
		},
	}
	if host, err := os.Hostname(); err == nil {
		info.Hostname = &host
	}
	if d.options.GPUs {
		info.Capabilities = append(info.Capabilities, api.FrameworkInfo_Capability{Type: api.FrameworkInfo_Capability_GPU_RESOURCES})
	}
	return info
}

// frameworksOf returns the frameworks of a run that the master has not removed.
// It returns none if the master will not say.
func (d *Driver) frameworksOf(ctx context.Context, leader string, f framework) ([]master.Response_GetFrameworks_Framework, error) {
	answer, err := d.client.Operate(ctx, leader, calls.GetFrameworks())
	if err != nil && wire.Status(err)/100 != 4 {
		return nil, err
	}
	return slices.DeleteFunc(answer.GetGetFrameworks().GetFrameworks(), func(listed master.Response_GetFrameworks_Framework) bool {
		return f.generationOf(&listed.FrameworkInfo) == 0
	}), nil
}

// checkOwner makes sure that subscribing again displaces nobody. A successor
// may have come while this scheduler was cut off and could not be told.
//
// doubt is what to return unless the master shows the framework as this
// process's own. That tells a true displacement from one by a SUBSCRIBE of ours
// that had been given up and reached the master late.
func (d *Driver) checkOwner(ctx context.Context, leader string, doubt error) error {
	frameworks, err := d.frameworksOf(ctx, leader, d.framework)
	if err != nil {
		return err
	}
	for _, listed := range frameworks {
		if label(listed.FrameworkInfo.Labels, processLabel) == d.framework.process {
			doubt = nil
		} else if listed.Connected {
			return wire.ErrDisplaced
		}
	}
	return doubt
}

// label returns the value of a label, or "" without it.
func label(labels *api.Labels, key string) string {
	for _, l := range labels.GetLabels() {
		if l.Key == key {
			return l.GetValue()
		}
	}
	return ""
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
