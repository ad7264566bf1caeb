package sim_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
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

// uneven gives each instance a row of its own, and a duration up to 30 % off its name's.
func uneven(seed uint64, tasks string) string {
	r := rand.New(rand.NewPCG(seed, 9))
	fields := regexp.MustCompile(`inst: (\d+), duration: (\d+)`)
	var rows strings.Builder
	for row := range strings.Lines(tasks) {
		match := fields.FindStringSubmatch(row)
		instances, _ := strconv.Atoi(match[1])
		duration, _ := strconv.ParseFloat(match[2], 64)
		for range instances {
			rows.WriteString(strings.Replace(row, match[0], fmt.Sprintf("duration: %.1f", duration*(0.7+0.6*r.Float64())), 1))
		}
	}
	return rows.String()
}

type generator func(t *testing.T, seed uint64, load float64) (cluster, tasks string)

// standing is how efficient did against Elektron's policies, over some cases.
type standing struct {
	// makespans and energies are each policy's mean, over efficient's.
	makespans, energies [4]float64
	// mean and worst are efficient's makespan over the best of the four.
	mean, worst float64
	// within counts the cases in which that is 1.01 or less, and thriftiest those in
	// which it used the least energy.
	within, thriftiest int
}

func compare(t *testing.T, generate generator, load float64, cases int) (s standing) {
	for seed := range uint64(cases) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			cluster, tasks := generate(t, seed, load)
			ours, ratio, least := simulate(t, cluster, tasks).Summary, 0.0, true
			for i, policy := range elektronsPolicies {
				theirs := simulate(t, cluster, tasks, "policy="+policy).Summary
				ratio, least = max(ratio, float64(*ours.Makespan / *theirs.Makespan)), least && *ours.Energy < *theirs.Energy
				s.makespans[i] += float64(*theirs.Makespan / *ours.Makespan) / float64(cases)
				s.energies[i] += float64(*theirs.Energy / *ours.Energy) / float64(cases)
			}
			if s.mean, s.worst = s.mean+ratio/float64(cases), max(s.worst, ratio); ratio <= 1.01 {
				s.within++
			}
			if least {
				s.thriftiest++
			}
		})
	}
	return s
}

// With -v and -seeds 500 this prints the table in docs/results.md.
func TestEfficientAgainstElektronsPolicies(t *testing.T) {
	const light, short, full = 0.3, 2, 8
	estimated := func(_ *testing.T, seed uint64, load float64) (string, string) { return fourClasses(seed, load, true) }
	learned := func(_ *testing.T, seed uint64, load float64) (string, string) { return fourClasses(seed, load, false) }
	unevenly := func(_ *testing.T, seed uint64, load float64) (string, string) {
		cluster, tasks := fourClasses(seed, load, false)
		return cluster, uneven(seed, tasks)
	}
	for _, c := range []struct {
		name     string
		generate generator
		// sure are the loads at which efficient knows enough to match the best of the
		// four 4 times in 5. At the lucky ones it has only to keep up with each on average.
		sure, lucky []float64
	}{
		{"with estimates", estimated, []float64{light, short, full}, nil},
		{"without", learned, []float64{light, full}, []float64{short}},
		{"Elektron's sample", elektronsSample, []float64{light, full}, []float64{short}},
		{"uneven", unevenly, []float64{light}, []float64{full}},
	} {
		for _, load := range slices.Concat(c.sure, c.lucky) {
			t.Run(fmt.Sprint(c.name, " at ", load), func(t *testing.T) {
				cases := *searchSeeds / 10
				c.generate(t, 0, load) // It may skip.
				s := compare(t, c.generate, load, cases)
				t.Logf("makespans %.2f, energies %.2f; of the best makespan %.3f on average and %.3f at worst, within 1 %% in %d of %d",
					s.makespans, s.energies, s.mean, s.worst, s.within, cases)
				if load == light && s.thriftiest < cases {
					t.Error("another policy used less energy")
				}
				if slices.Contains(c.sure, load) && s.within < cases*4/5 || slices.Min(s.makespans[:]) < 1-0.25/float64(cases) {
					t.Error("another policy was faster")
				}
			})
		}
	}
}

// All the long tasks can start at once only if each node gets the right mix, which
// starting the longest first does not find.
func TestEfficientPlansTheEndOfARun(t *testing.T) {
	tasks := `
- {name: a, cpu: 4, ram: 1, inst: 4, duration: 300, estimate: 300, watts: 10}
- {name: b, cpu: 3, ram: 1, inst: 4, duration: 290, estimate: 290, watts: 10}
- {name: c, cpu: 1, ram: 1, inst: 4, duration: 295, estimate: 295, watts: 10}
- {name: brief, cpu: 1, ram: 1, inst: 8, duration: 5, estimate: 5, watts: 10}
`
	near(t, "the makespan", *simulate(t, nodes("4", ""), tasks).Summary.Makespan, 300, 2)
}
