package sim_test

import (
	"cmp"
	"compress/gzip"
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
)

func waitsOf(run *logs.Run) map[string]float64 {
	waits := map[string]float64{}
	for job := range run.Jobs() {
		wait, _ := job.Wait()
		waits[job.Last[0].Spec.Job] = float64(wait)
	}
	return waits
}

// The reference is the EASY of pyss, as used by Gaussier et al. (SC 2015). It orders the
// events of one second in its own way, so a few jobs wait otherwise.
func TestEasyMatchesThePublishedScheduleOfKTH(t *testing.T) {
	file, err := os.Open(testenv.Shared(t, "data/swf/KTH-SP2-easy-waits.csv.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	text, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	reference, err := csv.NewReader(text).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	run := simulateFiles(t, testenv.Shared(t, "workloads/kth-nodes.yaml"), testenv.Shared(t, "data/swf/KTH-SP2-1996-filtered.swf.gz"), "policy=easy")
	allFinished(t, run)
	waits, alike := waitsOf(run), 0.0
	for _, row := range reference[1:] {
		if want, _ := strconv.ParseFloat(row[1], 64); math.Abs(waits[row[0]]-want) <= 1 {
			alike++
		}
	}
	var wait, slowdown float64
	for job := range run.Jobs() {
		waited, _ := job.Wait()
		slowed, _ := job.Slowdown()
		wait, slowdown = wait+float64(waited)/float64(len(waits)), slowdown+slowed/float64(len(waits))
	}
	t.Logf("mean wait %.2f s, slowdown %.2f, %v of %d waits within 1 s", wait, slowdown, alike, len(waits))
	near(t, "the number of jobs", float64(len(waits)), 28481, 0)
	near(t, "the mean wait", wait, 6836.87, 0.005*6836.87)
	near(t, "the mean bounded slowdown", slowdown, 92.58, 0.005*92.58)
	near(t, "the share of jobs that wait as long as in the reference", alike/28481, 1, 0.02)
}

// plainJob is a job for schedulers that only count processors.
type plainJob struct {
	width                     int
	submit, runtime, estimate float64
	// start is when it began or, while it waits, its reservation.
	start float64
}

// plainMachine is the textbook's scheduler, with nothing of the core in it.
type plainMachine struct {
	size             int
	now              float64
	running, waiting []*plainJob
}

// earliest returns the first time at which a job fits beside others, by their estimates.
func (m *plainMachine) earliest(job *plainJob, others []*plainJob) float64 {
	times := []float64{m.now}
	for _, o := range others {
		times = append(times, max(o.start, m.now), max(o.start+o.estimate, m.now))
	}
	slices.Sort(times)
	full := func(at float64) bool {
		taken := job.width
		for _, o := range others {
			if o.start <= at && at < o.start+o.estimate {
				taken += o.width
			}
		}
		return taken > m.size
	}
	return times[slices.IndexFunc(times, func(from float64) bool {
		return !slices.ContainsFunc(times, func(at float64) bool { return from <= at && at < from+job.estimate && full(at) })
	})]
}

// schedule starts what a policy allows now.
func (m *plainMachine) schedule(policy string) {
	booked, queue := slices.Clone(m.running), slices.Clone(m.waiting)
	if policy == "conservative" { // The schedule is compressed in the order of its reservations.
		slices.SortStableFunc(queue, func(a, b *plainJob) int { return cmp.Compare(a.start, b.start) })
	}
	for _, job := range queue {
		reserved := len(booked) > len(m.running)
		if job.start = m.earliest(job, booked); job.start == m.now {
			m.running, m.waiting = append(m.running, job), slices.DeleteFunc(m.waiting, func(j *plainJob) bool { return j == job })
		} else if policy == "fcfs" {
			return
		} else if policy == "easy" && reserved {
			continue
		}
		booked = append(booked, job)
	}
}

func (m *plainMachine) run(policy string, jobs []plainJob) {
	for next := 0; next < len(jobs) || len(m.running) > 0; m.schedule(policy) {
		m.now = math.Inf(1)
		for _, job := range m.running {
			m.now = min(m.now, job.start+job.runtime)
		}
		if next < len(jobs) && jobs[next].submit <= m.now {
			m.now, jobs[next].start, m.waiting = jobs[next].submit, math.Inf(1), append(m.waiting, &jobs[next])
			next++
		}
		m.running = slices.DeleteFunc(m.running, func(j *plainJob) bool { return j.start+j.runtime <= m.now })
	}
}

// madeUpLog returns jobs that keep a machine at about so much load, and their SWF log.
func madeUpLog(seed uint64, count, size int, load float64) (jobs []plainJob, log string) {
	var text strings.Builder
	r, submit := rand.New(rand.NewPCG(seed, 1)), 0.0
	for i := range count {
		job := plainJob{width: 1 + r.IntN(1+r.IntN(size)), runtime: float64(100 + r.IntN(200_000))}
		submit += math.Ceil(r.ExpFloat64() * 100_000 * float64(size+3) / 4 / float64(size) / load)
		job.submit, job.estimate = submit, job.runtime*float64(1+r.IntN(3))
		fmt.Fprintf(&text, "%d %.0f -1 %.0f %d -1 -1 %[4]d %.0f -1 1 %d 1 -1 -1 -1 -1 -1\n", i, job.submit, job.runtime, job.width, job.estimate, r.IntN(20))
		jobs = append(jobs, job)
	}
	return jobs, text.String()
}

func processors(count int) string {
	return fmt.Sprintf("allocation_interval: 1ms\nnodes: [{name: n, count: %d, cpu: 1, ram: 64, idle_watts: 50, max_watts: 250}]", count)
}

func TestClassicPoliciesStartJobsWhenTheTextbookDoes(t *testing.T) {
	for _, policy := range []string{"fcfs", "easy", "conservative"} {
		for seed := range uint64(10) {
			size := 3 + int(seed)
			jobs, log := madeUpLog(seed, 40, size, 1.2)
			(&plainMachine{size: size}).run(policy, jobs)
			waits := waitsOf(simulateFiles(t, write(t, "c.yaml", processors(size)), write(t, "log.swf", log), "policy="+policy))
			for i, job := range jobs {
				if got, want := waits[strconv.Itoa(i)], job.start-job.submit; math.Abs(got-want) > 0.5 {
					t.Errorf("%s, seed %d: job %d waits %v s, want %v", policy, seed, i, got, want)
					break
				}
			}
		}
	}
}

// BenchmarkTrace runs a log, and one with ten times the jobs at the same load.
// Its times-as-long should stay under 15.
func BenchmarkTrace(b *testing.B) {
	cluster := write(b, "c.yaml", processors(100))
	for _, policy := range []string{"fcfs", "easy", "conservative"} {
		var baseline time.Duration
		for _, count := range []int{3000, 30_000} {
			b.Run(fmt.Sprint(policy, "/", count), func(b *testing.B) {
				_, text := madeUpLog(1, count, 100, 0.6)
				log := write(b, "log.swf", text)
				for b.Loop() {
					allFinished(b, simulateFiles(b, cluster, log, "policy="+policy))
				}
				each := b.Elapsed() / time.Duration(b.N)
				baseline = cmp.Or(baseline, each)
				b.ReportMetric(float64(each)/float64(baseline), "times-as-long")
			})
		}
	}
}

// The baselines are EASY's, with every node on, and the bound is from switching for free.
func TestTheDefaultPolicyBeatsEasyOnKTH(t *testing.T) {
	const wait, slowdown, longest, allOn, bound = 6835, 92.7, 262_194, 131_028, 109_167
	kth := func(t *testing.T, sleep string) logs.Summary {
		t.Parallel()
		run := simulateFiles(t, testenv.Shared(t, "workloads/kth-nodes.yaml"), testenv.Shared(t, "data/swf/KTH-SP2-1996-filtered.swf.gz"), "sleep="+sleep)
		allFinished(t, run)
		s := run.Summary
		t.Logf("mean wait %.0f s, slowdown %.1f, longest %.0f s, %.0f kWh", *s.WaitMean, *s.SlowdownMean, *s.WaitMax, *s.Energy/3.6e6)
		return s
	}
	t.Run("awake", func(t *testing.T) {
		if s := kth(t, "off"); *s.WaitMean > 0.76*wait || *s.SlowdownMean > 0.55*slowdown || *s.WaitMax > 1.3*longest {
			t.Error("that misses the target")
		}
	})
	t.Run("sleeping", func(t *testing.T) {
		if s := kth(t, "auto"); *s.WaitMean > 0.78*wait || allOn-*s.Energy/3.6e6 < 0.94*(allOn-bound) {
			t.Error("that misses the target")
		}
	})
}

func TestJobsOnSeveralNodesNearTheBoundUnderABudget(t *testing.T) {
	if s := measured(t, "emmy-gangs.csv", "emmy-nodes", "budget=16640W").Summary; *s.Makespan > 1.02*2_564_546 || *s.OverBudget > 0 {
		t.Error("that misses the target")
	}
}
