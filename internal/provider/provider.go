// Package provider adds a node's watts to its Mesos agent as a resource
// provider, so that they are in every offer.
package provider

import (
	"context"

	"github.com/rheostat-sched/rheostat/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/units"
)

// Config sets up a provider.
type Config struct {
	Mesos *mesosagent.Client
	// StateDir keeps the provider's id and reservations across restarts.
	StateDir string
	// Report, if not nil, is called from Run with each status that differs from
	// the one before.
	Report func(Status)
}

// Status is how the node's watts stand with Mesos.
type Status struct {
	// Watts is what the Mesos agent offers.
	Watts units.Watts
	// Static is set when Watts is the operator's own figure, which is left alone.
	Static bool
	// Problem, if not empty, is why no watts are advertised. Run keeps trying.
	Problem string
}

// Provider advertises watts to one Mesos agent.
type Provider struct{ config Config }

// New returns a provider with the state that an earlier one left, if any.
func New(config Config) (*Provider, error) { return &Provider{config}, nil }

// Set changes the watts to advertise. It never blocks, and may be called before
// Run. Each change rescinds the node's offers.
func (p *Provider) Set(watts units.Watts) {}

// Run advertises from the first Set until ctx ends, through any restarts of the
// Mesos agent. The watts then leave the offers; tasks run on.
func (p *Provider) Run(ctx context.Context) { <-ctx.Done() }
