package schedulers

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
)

type tunable struct {
	scheduler.Policy
	weight float64
}

func (p *tunable) Params(flags *flag.FlagSet) { flags.Float64Var(&p.weight, "weight", 0.5, "a number") }

func TestAPolicysOwnSettings(t *testing.T) {
	before := slices.Clone(policies)
	t.Cleanup(func() { policies = before })
	Register("tunable", "", func() scheduler.Policy { return &tunable{} })
	for want, params := range map[float64]map[string]string{0.5: nil, 2: {"weight": "2"}} {
		if policy, _, err := NewTuned("tunable", params); err != nil || policy.(*tunable).weight != want {
			t.Errorf("with %v the policy is %+v, %v", params, policy, err)
		}
		if _, _, err := NewTuned("fcfs", params); err != nil || CheckParams(params) != nil {
			t.Errorf("%v is refused for another policy: %v", params, err)
		}
	}
	for want, params := range map[string]map[string]string{`did you mean "weight"`: {"wieght": "2"}, "give a number, such as 0.5": {"weight": "x"}} {
		if err := CheckParams(params); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
