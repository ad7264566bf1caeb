// Package schedulers holds Rheostat's placement policies and cappers, a file
// each, and the registry that gives them their names.
package schedulers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Entry describes a registered policy or capper.
type Entry struct{ Name, Summary string }

type registered[F any] struct {
	Entry
	make F
}

type registry[F any] []registered[F]

var policies = registry[func() scheduler.Policy]{
	{Entry{"efficient", "fewest joules without lengthening the run; long tasks first; backfills"}, newEfficient},
	{Entry{"fcfs", "first come, first served; nothing overtakes"}, stateless[fcfs]},
	{Entry{"easy", "EASY backfilling: jobs overtake if they do not delay the first in line"}, stateless[easy]},
	{Entry{"conservative", "conservative backfilling: jobs overtake if they delay none ahead of them"}, newConservative},
	{Entry{"first-fit", "the oldest task that fits, one a node in each round"}, stateless[firstFit]},
	{Entry{"bin-packing", "fills each node, lightest tasks first"}, stateless[binPacking]},
	{Entry{"max-min", "fills each node with the heaviest and the lightest in turn"}, stateless[maxMin]},
	{Entry{"max-greedymins", "the heaviest task that fits, then fills up with the lightest"}, stateless[maxGreedyMins]},
	{Entry{"spread", "round robin over all offers"}, newSpread},
}

var cappers = registry[func(CapperOptions) scheduler.Capper]{
	{Entry{"share", "moves a budget's watts to where they buy the most speed"}, newShare},
	{Entry{"eco", "caps each node where its tasks take the least energy, with or without a budget"}, newEco},
	{Entry{"uniform", "the same share of a budget for every node"}, newUniform},
	{Entry{"none", "no caps; a budget is kept by admission alone"}, func(CapperOptions) scheduler.Capper { return nil }},
	{Entry{"extrema", "halves the hottest node above hi, undoes the last cap below lo"}, newExtrema},
	{Entry{"prog-extrema", "as extrema, in steps down to 12.5 %"}, newProgExtrema},
}

// aliases are other spellings of names.
var aliases = map[string]string{"bin-pack": "bin-packing"}

func stateless[P scheduler.Policy]() scheduler.Policy {
	var policy P
	return policy
}

// Register adds a policy. Call it before [rheostat.Main]; it panics if the name
// is taken. Each run calls newPolicy once, and runs may go on in parallel.
//
// [rheostat.Main]: https://pkg.go.dev/github.com/rheostat-sched/rheostat#Main
func Register(name, summary string, newPolicy func() scheduler.Policy) {
	policies.add(Entry{name, summary}, newPolicy)
}

// RegisterCapper is [Register] for a capper.
func RegisterCapper(name, summary string, newCapper func(CapperOptions) scheduler.Capper) {
	cappers.add(Entry{name, summary}, newCapper)
}

// Policies lists the policies.
func Policies() []Entry { return policies.entries() }

// Cappers lists the cappers.
func Cappers() []Entry { return cappers.entries() }

// NewPolicy makes a policy, and returns its registered name.
func NewPolicy(name string) (scheduler.Policy, string, error) {
	found, err := policies.find("policy", name)
	if err != nil {
		return nil, "", err
	}
	policy := found.make()
	paramsOf(policy)
	return policy, found.Name, nil
}

// NewCapper makes a capper, which is nil for "none", and returns its registered name.
func NewCapper(name string, options CapperOptions) (scheduler.Capper, string, error) {
	found, err := cappers.find("capper", name)
	if err != nil {
		return nil, "", err
	}
	return found.make(options), found.Name, nil
}

func (r *registry[F]) add(entry Entry, constructor F) {
	if _, err := r.find("", entry.Name); err == nil {
		panic(fmt.Sprintf("schedulers: %q is registered twice", entry.Name))
	}
	*r = append(*r, registered[F]{entry, constructor})
}

func (r registry[F]) entries() []Entry {
	var entries []Entry
	for _, e := range r {
		entries = append(entries, e.Entry)
	}
	return entries
}

func (r registry[F]) find(what, name string) (registered[F], error) {
	want := normalize(name)
	if full, ok := aliases[want]; ok {
		want = full
	}
	if i := slices.IndexFunc(r, func(e registered[F]) bool { return normalize(e.Name) == want }); i >= 0 {
		return r[i], nil
	}
	var names []string
	for _, e := range r {
		names = append(names, e.Name)
	}
	return registered[F]{}, fmt.Errorf("there is no %s %q; choose one of %s", what, name, strings.Join(names, ", "))
}

func normalize(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
}
