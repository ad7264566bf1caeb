package report

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// groupsOf takes runs such as "max-min 300W", each faster and leaner than the one before.
func groupsOf(runs ...string) []Group {
	var results []*Result
	for i, run := range runs {
		policy, budget, _ := strings.Cut(run, " ")
		results = append(results, &Result{
			Dir: run, settings: map[string]string{"policy": policy, "budget.limit": budget},
			Summary: logs.Summary{Makespan: new(units.Seconds(100 - i)), Energy: new(units.Joules(100 - i)), Coverage: new(1.0)},
		})
	}
	groups := Repeats(results)
	for i := range groups {
		groups[i].Name = runs[i]
	}
	return groups
}

func wantBaselines(t *testing.T, groups []Group, want ...int) {
	t.Helper()
	for i, g := range groups {
		if g.Baseline != groups[want[i]].Name {
			t.Errorf("%s is set against %s, want %s", g.Name, g.Baseline, groups[want[i]].Name)
		}
	}
}

func TestRunsAreComparedWithinTheirBudget(t *testing.T) {
	groups := groupsOf("first-fit 200W", "max-min 200W", "first-fit 300W", "max-min 300W")
	DefaultBaselines(groups)
	wantBaselines(t, groups, 0, 0, 2, 2)
	if front := Compare(groups).names(func(r *row) bool { return r.Front }); strings.Join(front, ", ") != "max-min 200W, max-min 300W" {
		t.Errorf("the fronts have %q", front)
	}
	NearestBaselines(groups, []Group{groups[1], groups[3]})
	wantBaselines(t, groups, 1, 1, 3, 3)

	// Where only the budget differs, that is what is being compared.
	groups = groupsOf("first-fit 200W", "first-fit 300W")
	DefaultBaselines(groups)
	wantBaselines(t, groups, 0, 0)
}
