package sim_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	slowNodes = "  - {name: slow, count: 4, class: S, speed: 0.25, cpu: 8, ram: 8192, idle_watts: 50, max_watts: 250}\n"
	wholeNode = "[{name: a, cpu: 8, ram: 1, watts: 200, duration: 100, estimate: 100, inst: %d}]"
)

func TestEfficientLetsALargeTaskThroughAStream(t *testing.T) {
	stream := "- {name: large, cpu: 8, ram: 1, watts: 160, duration: 50, estimate: 50, submit: 30}\n"
	for i := range 400 {
		stream += fmt.Sprintf("- {name: small, cpu: 1, ram: 1, watts: 20, duration: %d, estimate: %[1]d, submit: %g}\n", 20+i%7, 1.2*float64(i))
	}
	const pinned = `- {name: hog, cpu: 8, ram: 1, watts: 9, duration: 900, host: n-1}
- {name: older, cpu: 8, ram: 1, watts: 9, duration: 9, host: n-1, submit: 1}
`
	for _, c := range []struct{ why, tasks, setting string }{
		{"behind an older task that waits for another node", pinned + stream, "budget=none"},
		{"when caps make every task overrun", stream, "budget=300W"},
	} {
		for _, a := range simulate(t, nodes("2", ""), c.tasks, c.setting).Attempts {
			if a.Spec.Name == "large" && a.Start > 150 {
				t.Errorf("%s, it starts at %v", c.why, a.Start)
			}
		}
	}
}

func TestEfficientKeepsOutOfATightGroup(t *testing.T) {
	racks := nodes("2", ", attributes: {rack: r1}") + strings.Replace(slowNodes, "class: S, speed: 0.25, ", "", 1)
	run := simulate(t, racks, fmt.Sprintf(wholeNode, 2), "budget.groups=[{where: {rack: r1}, limit: 230W}]")
	near(t, "the makespan", *run.Summary.Makespan, 100, 1)
}

func TestEfficientWaitsForAFastNodeOnlyIfThatPays(t *testing.T) {
	cluster := nodes("4", "") + slowNodes
	near(t, "two waves' makespan", *simulate(t, cluster, fmt.Sprintf(wholeNode, 8)).Summary.Makespan, 200, 2)
	near(t, "a long run's", *simulate(t, cluster, fmt.Sprintf(wholeNode, 44)).Summary.Makespan, 900, 10)

	taken := cluster + "neighbours: [{name: x, role: x, cpu: 8, ram: 1, draw: 9, duration: 9000, count: 4}]\nroles: [{name: x}]"
	late := strings.Replace(fmt.Sprintf(wholeNode, 8), "inst:", "submit: 5, inst:", 1)
	for _, a := range simulate(t, taken, late).Attempts {
		if a.End > 1100 {
			t.Errorf("beside a neighbour, %s ends at %v", a.Label(), a.End)
		}
	}
}

// The budget has the lowest caps of two nodes. One light task on each would keep the
// whole-node task waiting.
func TestEfficientPacksLightTasksOntoBusyNodes(t *testing.T) {
	run := simulate(t, nodes("4", ""), `
- {name: first, cpu: 1, ram: 1, watts: 5, duration: 900, host: n-3}
- {name: light, cpu: 1, ram: 1, watts: 5, duration: 900, inst: 7, submit: 50}
- {name: whole, cpu: 8, ram: 1, watts: 40, duration: 10, submit: 100}`, "budget=330W")
	near(t, "the start of the last", run.Attempts[8].Start, 100, 2)
}
