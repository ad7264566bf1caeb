package sim_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testenv"
	"github.com/rheostat-sched/rheostat/workload"
)

var elektronsPolicies = []string{"first-fit", "bin-packing", "max-min", "max-greedymins"}

// fourClasses is a made-up cluster and workload in the manner of Elektron's: class
// A draws the most, and each task has its own watts on each class. load is the
// tasks' cores over the cluster's.
func fourClasses(seed uint64, load float64, estimates bool) (cluster, tasks string) {
	r := rand.New(rand.NewPCG(seed, 4))
	count, cores := 2+r.IntN(5), 8<<r.IntN(3)
	cluster = "nodes:\n"
	perCore := 12 + 20*r.Float64()
	for i, class := range "ABCD" {
		span := float64(cores) * perCore * (1.25 - 0.1*float64(i))
		cluster += fmt.Sprintf("  - {name: %c, class: %[1]c, count: %d, cpu: %d, ram: 65536, idle_watts: %d, max_watts: %.0f}\n", class, count, cores, 70-10*i, float64(70-10*i)+span)
	}
	kinds := 2 + r.IntN(7)
	for k := range kinds {
		cpu, duration := 1+r.IntN(4), 30+r.IntN(270)
		watts := float64(cpu) * (8 + 14*r.Float64())
		on := func(factor float64) float64 { return watts * factor * (0.9 + 0.2*r.Float64()) }
		tasks += fmt.Sprintf("- {name: k%d, cpu: %d, ram: %d, inst: %d, duration: %d, watts: %.1f, class_to_watts: {A: %.1f, B: %.1f, C: %.1f, D: %.1f}",
			k, cpu, 256+r.IntN(4096), max(1, int(load*float64(4*count*cores)/float64(kinds*cpu))), duration, watts, on(1.35), on(1), on(0.9), on(0.9))
		if estimates {
			tasks += fmt.Sprint(", estimate: ", duration)
		}
		tasks += "}\n"
	}
	return cluster, tasks
}

// elektronsSample is Elektron's sample workload, scaled to a load, with made-up run
// times on a made-up cluster of its four classes.
func elektronsSample(t *testing.T, seed uint64, load float64) (cluster, tasks string) {
	w, err := workload.Read(testenv.Shared(t, "data/elektron/workload_sample.json"), workload.Options{})
	if err != nil {
		t.Fatal(err)
	}
	r := rand.New(rand.NewPCG(seed, 5))
	count, span := 2+r.IntN(3), 250+r.IntN(300)
	cluster = "nodes:\n"
	for i, class := range "ABCD" {
		cluster += fmt.Sprintf("  - {name: %c, class: %[1]c, count: %d, cpu: 16, ram: 65536, idle_watts: 60, max_watts: %d}\n", class, count, 60+span-20*i)
	}
	for _, task := range w.Tasks {
		byClass, _ := json.Marshal(task.ClassToWatts)
		tasks += fmt.Sprintf("- {name: %s, cpu: %v, ram: %v, inst: %d, duration: %d, watts: %v, class_to_watts: %s}\n",
			task.Name, task.CPU, float64(task.RAM), int(load*float64(2*count*span)/80), 60+r.IntN(120), float64(task.Watts), byClass)
	}
	return cluster, tasks
}

// With -v and -seeds 250 this prints the table in docs/policies.md.
func TestEfficientAgainstElektronsPolicies(t *testing.T) {
	const light, full = 0.3, 8
	for _, c := range []struct {
		name string
		make func(t *testing.T, seed uint64, load float64) (cluster, tasks string)
	}{
		{"with estimates", func(_ *testing.T, seed uint64, load float64) (string, string) { return fourClasses(seed, load, true) }},
		{"without", func(_ *testing.T, seed uint64, load float64) (string, string) { return fourClasses(seed, load, false) }},
		{"Elektron's sample", elektronsSample},
	} {
		for _, load := range []float64{light, full} {
			t.Run(fmt.Sprint(c.name, " at ", load), func(t *testing.T) {
				cases := *searchSeeds / 5
				var makespans, energies [4]float64
				within, mean, worst := 0, 0.0, 0.0
				for seed := range uint64(cases) {
					cluster, tasks := c.make(t, seed, load)
					ours, ratio := simulate(t, cluster, tasks).Summary, 0.0
					for i, policy := range elektronsPolicies {
						s := simulate(t, cluster, tasks, "policy="+policy).Summary
						ratio = max(ratio, float64(*ours.Makespan / *s.Makespan))
						makespans[i] += float64(*s.Makespan / *ours.Makespan) / float64(cases)
						energies[i] += float64(*s.Energy / *ours.Energy) / float64(cases)
						if load == light && *ours.Energy >= *s.Energy {
							t.Errorf("seed %d: efficient uses %v and %s %v", seed, *ours.Energy, policy, *s.Energy)
						}
					}
					if mean, worst = mean+ratio/float64(cases), max(worst, ratio); ratio <= 1.01 {
						within++
					}
				}
				t.Logf("against efficient, %v have makespans of %.3f and energies of %.3f", elektronsPolicies, makespans, energies)
				t.Logf("efficient has %.3f of the best makespan on average and %.3f at worst; it is within 1 %% in %d of %d cases", mean, worst, within, cases)
				// At full load, how evenly the last tasks happen to end can favour any of four rivals.
				if mean > 1.001 || within < cases && load == light || within < cases*3/4 {
					t.Error("that is not good enough")
				}
			})
		}
	}
}
