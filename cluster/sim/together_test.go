package sim_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// Each job fits the lowest budget, and so does one boot beside idle nodes. So whatever the
// policy, the capper and the sleep, all must finish, and only a cut may take a moment to meet.
func TestJobsBudgetsAndSleepWorkTogether(t *testing.T) {
	for seed := range uint64(*searchSeeds) {
		r := rand.New(rand.NewPCG(seed, 1))
		oneOf := func(values ...string) string { return values[r.IntN(len(values))] }
		size := 3 + r.IntN(4)
		cluster := nodes(fmt.Sprint(size), fmt.Sprintf(", sleep: {watts: 5, boot: %s, boot_watts: %s, shutdown: %s, shutdown_watts: 70}",
			oneOf("30", "600"), oneOf("50", "150", "250"), oneOf("5", "60")))

		var tasks strings.Builder
		for i := range 4 + r.IntN(8) {
			length := oneOf("60", "2000")
			fmt.Fprintf(&tasks, "- {name: k%d, nodes: %d, cpu: %s, ram: 1, watts: 80, draw: 80, duration: %s, estimate: %[4]s, submit: %d}\n",
				i, 1+r.IntN(size), oneOf("4", "8"), length, r.IntN(20_000))
		}
		const cuts = 8
		low, schedule := 130*size+r.IntN(40), "elapsed,watts\n"
		for i := range cuts {
			schedule += fmt.Sprintf("%d,%d\n%d,%d\n", 3000*i, low+r.IntN(120*size), 3000*i+1+r.IntN(2000), low)
		}
		settings := []string{
			"policy=" + oneOf("efficient", "first-fit", "max-min", "fcfs", "easy", "conservative"),
			"capper=" + oneOf("none", "share", "uniform"), "sleep=" + oneOf("off", "auto", "60s"),
		}
		t.Run(fmt.Sprint(seed, settings), func(t *testing.T) {
			t.Parallel()
			run := simulate(t, cluster, tasks.String(), append(settings, "budget="+write(t, "budget.csv", schedule))...)
			allFinished(t, run)
			near(t, "the time over budget", *run.Summary.OverBudget, 0, cuts*0.2)
		})
	}
}
