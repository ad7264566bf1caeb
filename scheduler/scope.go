package scheduler

import (
	"cmp"
	"slices"
	"strings"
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
