// Package platforms joins each cluster to the engine, a file each, and picks one by
// the master setting.
package platforms

import (
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

var registry = []platform.Kind{Local, Sim, Slurm, Mesos}

// For returns the kind of platform that a value of the master setting picks.
func For(master string) (platform.Kind, error) {
	var forms []string
	for _, kind := range registry {
		if kind.Accepts == nil && slices.Contains(kind.Forms, master) || kind.Accepts != nil && kind.Accepts(master) {
			return kind, nil
		}
		forms = append(forms, kind.Forms...)
	}
	return platform.Kind{}, fault.Inputf("%.60q is not a host and port, nor a kind of cluster; give one of %s", master, strings.Join(forms, ", "))
}

// TraitsOf returns the traits of the kind that a value of the master setting picks,
// or that run.json names. What is unknown has none.
func TraitsOf(master string) platform.Traits {
	if i := slices.IndexFunc(registry, func(kind platform.Kind) bool { return kind.Name == master }); i >= 0 {
		return registry[i].Traits
	}
	kind, _ := For(master)
	return kind.Traits
}

// Keywords returns the values of the master setting that are not addresses.
func Keywords() (words []string) {
	for _, kind := range registry {
		if kind.Accepts == nil {
			words = append(words, kind.Forms...)
		}
	}
	return words
}
