package trials

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/testkit/slurmtest"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var siteJobs = flag.Int("jobs", 40, "jobs of TestAGovernorKeepsABudgetOverEverybodysJobs")

// forgery is a job's name that would pass for the end of its row, and another job's.
const forgery = "x|None|0\n999|RUNNING|root|n1|1|1|1|1|cpu=8|y"

// submitMixed submits the job with some number, as one of two users, and returns its id.
func (s *site) submitMixed(i int, random *rand.Rand) string {
	cpus := 1 << random.IntN(4)
	options := []string{fmt.Sprint("--cpus-per-task=", cpus), fmt.Sprint("--job-name=kind", cpus), "--time=5"}
	command := fmt.Sprintf("sh load.sh job%d %d %d", i, 20*cpus, 2+random.IntN(2))
	switch i % 10 {
	case 3:
		options, command = append(options, "--nodes=2"), fmt.Sprint(`srun sh -c 'sh load.sh job`, i, `.$SLURM_NODEID `, 20*cpus, ` 2'`)
	case 6:
		options = append(options, "--job-name="+forgery, "--comment="+forgery)
	}
	return s.sbatch([]int{slurmtest.Daemon, slurmtest.Nobody}[i%2], command, options...)
}

// energy returns what the agents have put down to idle, to jobs and to the rest, and the truth.
func (s *site) energy() (idle, jobs, rest, truth units.Joules) {
	for _, n := range s.nodes {
		c := agent.NewClient(n.host+":"+n.port, token, nil)
		for page := (agent.Page{More: true}); page.More; {
			var after uint64
			if len(page.Samples) > 0 {
				after = page.Samples[len(page.Samples)-1].Seq
			}
			var err error
			page, err = c.Samples(s.t.Context(), after, true)
			must(s.t, err)
			for _, sample := range page.Samples {
				idle, jobs, rest = idle+sample.Idle, jobs+sample.Slurm, rest+sample.Joules-sample.Idle-sample.Slurm
			}
		}
		truth += n.Joules()
		c.Close()
	}
	return idle, jobs, rest, truth
}

func TestAGovernorKeepsABudgetOverEverybodysJobs(t *testing.T) {
	s, random := newSite(newDesk(t)).withAgents(), rand.New(rand.NewPCG(*firstSeed, 0))
	// Caps alone meet the first cut. The second is below four nodes' lowest caps.
	type step struct {
		at    time.Duration
		watts units.Watts
	}
	steps := []step{{0, 700}, {10 * time.Second, 520}, {32 * time.Second, 340}, {42 * time.Second, 600}}
	schedule := "time,watts\n"
	for _, step := range steps {
		schedule += fmt.Sprintf("%v,%v\n", step.at.Seconds(), float64(step.watts))
	}
	s.write("budget.csv", schedule)
	s.write("carbon.csv", "elapsed,gco2_per_kwh\n0,360\n86400,360\n")
	idle0, _, rest0, truth0 := s.energy()
	p := s.govern("--budget budget.csv --slurm-lead 12s --grid-carbon carbon.csv")
	p.until("every node was capped", func() bool { return !slices.ContainsFunc(s.nodes, func(n *node) bool { return !n.capped() }) })

	meta, err := logs.ReadMeta(s.path("site"))
	must(t, err)
	peaks := make([]units.Watts, len(steps))
	stop := s.every(20*time.Millisecond, func() {
		current := func() int {
			return slices.IndexFunc(steps[1:], func(s step) bool { return time.Since(meta.Start) < s.at })
		}
		if before, watts := current(), s.watts(); before == current() {
			i := (before + len(steps)) % len(steps)
			peaks[i] = max(peaks[i], watts)
		}
	})
	for i := range *siteJobs {
		s.submitMixed(i, random)
	}
	p.says("is closed to new jobs")
	s.drain()
	p.until("the last step", func() bool { return time.Since(meta.Start) > steps[3].at })
	stop()
	for i, step := range steps {
		if t.Logf("true power peaked at %v of %v", peaks[i], step.watts); peaks[i] > step.watts {
			t.Error("that is over the budget")
		}
	}

	s.await("every job to be done", func() bool { return s.status().Open == 0 })
	time.Sleep(3 * time.Second) // for the last joules
	status, slowed, blank := s.status(), 0, 0
	var joules units.Joules
	for _, j := range status.Jobs {
		if j.Slowed > 1 {
			slowed++
		}
		if j.State != client.Finished {
			t.Errorf("job %s is %s", j.ID, j.State)
		} else if j.Joules == nil || j.Partial {
			blank++ // On a busy machine the stand-in's counters may stall, which is a gap.
		} else if joules += *j.Joules; math.Abs(*j.CO2-float64(*j.Joules)/1e4) > 1e-6 {
			t.Errorf("job %s has %v, but %v g", j.ID, *j.Joules, *j.CO2)
		}
	}
	idle, ofJobs, rest, truth := s.energy()
	whole, sum, users := truth-truth0, idle-idle0+joules+rest-rest0, status.Governs.Users
	t.Logf("%d jobs, %d slowed and %d blank, have %.1f J of the agents' %.1f J; with idle and the rest that is %.0f J of the nodes' true %.0f J", len(status.Jobs), slowed, blank, joules, ofJobs, sum, whole)
	if len(status.Jobs) != *siteJobs || slowed == 0 || blank > *siteJobs/4 || len(users) != 2 || math.Abs(float64(*users[0].Joules+*users[1].Joules-joules)) > 0.1 {
		t.Errorf("a job is missing or forged, none was slowed, or the users' sums are wrong: %+v", users)
	}
	if blank == 0 && (math.Abs(float64(joules/ofJobs-1)) > 0.01 || math.Abs(float64(sum/whole-1)) > 0.01) {
		t.Error("the energy does not add up")
	}
	top := status.Jobs[slices.IndexFunc(status.Jobs, func(j client.Job) bool { return !j.Partial })]
	s.await("the joules in sacct", func() bool {
		return s.slurm.Run(0, "sacct", "-XPn", "-j", top.ID, "-o", "AdminComment") == fmt.Sprintf("joules=%.0f", float64(*top.Joules))
	})
	t.Log(s.as(0, "status --server site").exits(0).stdout())
	s.as(0, "kill --server site "+top.ID).exits(2, "scancel")
	p.signal(syscall.SIGINT)
	if p.exits(130); s.capped() || s.reserved() {
		t.Error("a cap or a reservation is left")
	}
	t.Log(s.as(0, "report site --from 32s --to 42s").exits(0).stdout())
	contains(t, s.read("site/jobs.csv"), "joules,user,throttled_s,delay_s,co2_g", ",nobody,")
	if cut := s.summary("site/span"); *cut.Makespan != 10 || *cut.Mean > 340 || *cut.Coverage < 0.9 {
		t.Errorf("the report of the cut is %s", s.read("site/span/summary.json"))
	}
}

func TestAGovernorWatchesRehearsesAndActs(t *testing.T) {
	s := newSite(newDesk(t)).withAgents()
	p := s.govern("--dry-run --budget 300W --sleep 1s")
	s.sbatch(slurmtest.Nobody, "sh load.sh a 160 2", "--exclusive")
	for _, phrase := range []string{"would cap", "would close", "would put"} {
		p.says(phrase)
	}
	if s.drain(); s.capped() || s.reserved() || s.slurm.Run(0, "sinfo", "-ho", "%T") != "idle" {
		t.Error("a dry run changed the cluster")
	}
	p.signal(syscall.SIGINT)
	p.exits(130)
	s.as(0, "govern run.yaml --out site --serve-listen 127.0.0.1:0").exits(2, "a dry run and a real one")
	must(t, os.RemoveAll(s.path("site")))

	p = s.govern("")
	id := s.sbatch(slurmtest.Nobody, "sh load.sh b 160 2", "--exclusive", "--job-name=learned")
	p.until("the job's joules", func() bool { return s.count("site", `"event":"energy"`) > 0 })
	if contains(t, s.as(0, "status --server site "+id).exits(0).stdout(), "finished", " J"); s.count("site", `"event":"cap_order"`) > 0 || s.reserved() {
		t.Error("with no budget, it changed the cluster")
	}

	// An array's last task has the array's own id, and here ends last.
	array := s.sbatch(slurmtest.Nobody, "sleep $((SLURM_ARRAY_TASK_ID * 6 - 5))", "--array=1-2")
	comment := func(task string) string {
		return s.slurm.Run(0, "sacct", "-XPn", "-j", array+task, "-o", "AdminComment")
	}
	s.await("the first task's joules", func() bool { return comment("_1") != "" })
	s.slurm.Run(0, "sacctmgr", "-i", "modify", "job", "where", "JobID="+array+"_1", "set", "AdminComment=ticket")
	if s.await("the last task's joules", func() bool { return comment("_2") != "" }); comment("_1") != "ticket" {
		t.Errorf("the site's own comment has become %q", comment("_1"))
	}

	// Four nodes share 540 W, and the one that gets a job needs most of what the others have.
	s.as(0, "set --server site --budget 540W").exits(0)
	p.until("the caps", func() bool { return !slices.ContainsFunc(s.nodes, func(n *node) bool { return !n.capped() }) })
	s.sbatch(slurmtest.Nobody, "sh load.sh c 160 6", "--exclusive", "--nodelist="+s.slurm.Nodes[2])
	p.until("the job began", func() bool { return s.starts()["c"] > 0 })
	began := time.Now()
	p.until("it had its watts", func() bool { s.nodes[2].limits(); return s.nodes[2].Watts() > 200 })
	t.Logf("the job had its watts after %v", time.Since(began))
	s.drain()

	p.signal(syscall.SIGTERM)
	p.exits(0)
	p = s.govern("--budget 800W --sleep 3s --sleep-except " + s.slurm.Nodes[3])
	s.await("the nodes to sleep", func() bool {
		return s.switchAgents() == 3 && strings.Contains(s.read("site/power.csv"), "declared,asleep")
	})
	s.sbatch(slurmtest.Nobody, "sh load.sh d 160 1", "--nodelist="+s.slurm.Nodes[0])
	s.await("one to wake for a job", func() bool { return s.switchAgents() < 3 && s.starts()["d"] > 0 })
	p.signal(syscall.SIGINT)
	p.exits(130)
	if contains(t, s.read("site/profiles.json"), `"learned"`); s.starts()["d"] != 1 || s.capped() || s.reserved() {
		t.Error("no node woke for a job, or a cap or a reservation is left")
	}
}

func TestAGovernorFailsSafe(t *testing.T) {
	s, random := newSite(newDesk(t)).withAgents(), rand.New(rand.NewPCG(*firstSeed, 0))
	const flags = "--budget 340W --capper-lease 5s --slurm-archive 1MiB" // One node has to be closed.
	p := s.govern(flags)
	p.until("a node was closed", s.reserved)
	var ids []string
	for round := range int(*rounds) {
		for range 2 {
			ids = append(ids, s.submitMixed(len(ids), random))
		}
		pause := func() { time.Sleep(time.Duration(random.IntN(2000)) * time.Millisecond) }
		switch pause(); round % 3 {
		case 0:
			p.kill()
			pause()
			p = s.govern(flags)
		case 1:
			i := random.IntN(len(s.nodes))
			s.nodes[i].agent.kill()
			pause()
			s.startAgent(i)
		case 2:
			restart := s.slurm.KillController()
			pause()
			restart()
		}
	}
	s.drain()

	// It dies for good under a job, whose cap alone outlasts it. A later job keeps no cap.
	p.until("a node was closed", s.reserved)
	ids = append(ids, s.sbatch(slurmtest.Nobody, "sh load.sh last 160 15"))
	p.until("the job began", func() bool { return s.starts()["last"] > 0 })
	p.kill()
	host := s.queue("%N")[0]
	busy := s.nodes[slices.Index(s.slurm.Nodes, host)]
	s.await("the idle nodes' caps to lapse", func() bool {
		return !slices.ContainsFunc(s.nodes, func(n *node) bool { return n != busy && n.capped() })
	})
	if capped := busy.capped(); !capped && len(s.queue("%i")) > 0 {
		t.Error("the job's cap went before it did")
	}
	time.Sleep(3 * time.Second) // Leases are renewed out of step.
	later := s.sbatch(slurmtest.Nobody, "sleep 600", "--nodelist="+host)
	s.await("the last cap and the reservation to lapse", func() bool { return !s.capped() && !s.reserved() })
	s.slurm.Run(0, "scancel", later)
	ids = append(ids, later)
	s.drain()

	p = s.govern(flags)
	s.await("every job to be done", func() bool { status := s.status(); return status.Open == 0 && len(status.Jobs) >= len(ids) })
	p.signal(syscall.SIGINT)
	p.exits(130)
	recorded := map[string]int{}
	for _, a := range s.attempts("site") {
		if a.Rank == 0 {
			recorded[a.Spec.Job]++
		}
		if a.State != scheduler.Finished && a.Spec.Job != later {
			t.Errorf("job %s is recorded as %s", a.Spec.Job, a.State)
		}
	}
	for i, id := range ids {
		if starts := s.starts()["job"+strconv.Itoa(i)]; recorded[id] != 1 || starts > 1 {
			t.Errorf("job %s ran %d times, and is recorded %d times", id, starts, recorded[id])
		}
	}
	if t.Logf("%d jobs through %d rounds", len(ids), *rounds); len(recorded) != len(ids) || s.capped() || s.reserved() {
		t.Error("a job was made up, or a cap or a reservation is left")
	}
}
