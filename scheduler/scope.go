package scheduler

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

// The domains beyond the processors. DomainNode contains all others.
const (
	DomainGPU  = "gpu"
	DomainNode = "node"
)

// Scope says in words what the meter's watts cover, or is "" if it does not say.
func (m Meter) Scope() string {
	if slices.Contains(m.Domains, DomainNode) {
		return "the whole node"
	}
	var parts []string
	for _, domain := range m.Domains {
		parts = append(parts, cmp.Or(domainNames[domain], domain))
	}
	if last := len(parts) - 1; last > 0 {
		return strings.Join(parts[:last], ", ") + " and " + parts[last]
	}
	return strings.Join(parts, "")
}

var domainNames = map[string]string{"package": "packages", "dram": "DRAM", DomainGPU: "GPUs"}

// beyondProcessors lists the domains, or is "" if they are only processors and their memory.
func (m Meter) beyondProcessors() string {
	if !slices.Contains(m.Domains, DomainGPU) && !slices.Contains(m.Domains, DomainNode) {
		return ""
	}
	return strings.Join(m.Domains, "+")
}

// addScope keeps what is learned on a kind to its scope, and has its GPUs count.
func (k *NodeKind) addScope() {
	m, first := &k.model, k.nodes[0]
	if m.Scope = k.key.scope; m.Scope == "" {
		return
	}
	m.Class += " (" + m.Scope + ")"
	if cores, gpus := max(k.key.cpu.Float(), 0.001), first.info.Total.GPUs.Float(); gpus > 0 && first.meter.GPUWatts > 0 {
		boards := min(first.meter.GPUWatts, m.Span)
		m.GPUCores, m.PerCore = estimate.GPUCores, m.Span/units.Watts(cores+estimate.GPUCores*gpus)
		m.CoreShare, m.GPUShare = (m.Span-boards)/units.Watts(cores), boards/units.Watts(gpus)
	}
}
