package schedulers

import (
	"flag"
	"fmt"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Tunable is a policy with settings of its own, which users give under the key params.
type Tunable interface {
	// Params declares them, with their defaults, as a program declares its flags.
	Params(*flag.FlagSet)
}

// paramsOf returns a policy's settings, which it puts to their defaults.
func paramsOf(policy scheduler.Policy) *flag.FlagSet {
	declared := new(flag.FlagSet)
	if tunable, ok := policy.(Tunable); ok {
		tunable.Params(declared)
	}
	return declared
}

// NewTuned is [NewPolicy] with those of the params that the policy declares. The rest are
// for the policies that it is compared with.
func NewTuned(name string, params map[string]string) (scheduler.Policy, string, error) {
	policy, name, err := NewPolicy(name)
	if err != nil {
		return nil, "", err
	}
	return policy, name, tune(policy, params)
}

func tune(policy scheduler.Policy, params map[string]string) error {
	declared := paramsOf(policy)
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if param := declared.Lookup(name); param != nil && param.Value.Set(params[name]) != nil {
			return fmt.Errorf("%s cannot be %.40q; give %s, such as %s", name, params[name], param.Usage, param.DefValue)
		}
	}
	return nil
}

// CheckParams refuses a param that no policy declares, and a value that one would not take.
func CheckParams(params map[string]string) error {
	if len(params) == 0 {
		return nil
	}
	var known []string
	for _, entry := range policies {
		paramsOf(entry.make()).VisitAll(func(param *flag.Flag) { known = append(known, param.Name) })
		if err := tune(entry.make(), params); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(params)) {
		if len(known) == 0 {
			return fmt.Errorf("no policy of this program has a setting of its own; remove %.40q, or use the program that has your policy", name)
		} else if !slices.Contains(known, name) {
			return input.Unknown("setting", name, known)
		}
	}
	return nil
}
