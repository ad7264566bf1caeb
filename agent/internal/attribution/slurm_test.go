package attribution

import (
	"os"
	"testing"
)

// expectJobs ends a second as [world.expect] does, for Slurm's jobs.
func (w *world) expectJobs(want string) {
	w.t.Helper()
	tasks := w.Tracker
	w.second()
	w.Tracker = tasks.Jobs()
	w.expect(want)
	w.Tracker = tasks
}

func onSlurm(t *testing.T, node string) *world {
	w := newWorld(t)
	w.spawn(nil, "slurmd")
	w.begin(Config{SlurmNode: node})
	return w
}

func TestJobsAreFoundByCgroup(t *testing.T) {
	const v2 = "/system.slice/slurmstepd.scope/"
	for name, c := range map[string]struct{ line, dir, counter, format string }{
		"v1":     {"6:freezer:/slurm/uid_9/job_7/step_0\n3:cpu,cpuacct:/slurm/uid_9/job_7/step_0/task_0\n0::/", "cpu,cpuacct/slurm/uid_9/job_7", "cpuacct.usage", "%d0000000\n"},
		"v2":     {"0::" + v2 + "job_7/step_0/user/task_0", v2 + "job_7", "cpu.stat", "usage_usec %d0000\n"},
		"opaque": {"0::" + v2 + "s5K1KKYAYG5D00/step_0/slurm", v2 + "s5K1KKYAYG5D00", "cpu.stat", "usage_usec %d0000\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := onSlurm(t, "")
			use := func(p *fake, ticks, total int) {
				w.run(p, ticks)
				w.write("sys/fs/cgroup/"+c.dir+"/"+c.counter, c.format, total)
			}
			stepd := w.spawn(nil, "slurmstepd")
			w.write("proc/3/cmdline", "slurmstepd: [7.0]")
			w.cgroup(stepd, c.line)
			use(stepd, 10, 10)
			w.expectJobs("7=10")

			// Between steps the job has no process, and its user cannot pass the next off as another's.
			w.end(stepd)
			w.expectJobs("7=10")
			liar := w.spawn(nil, "a.out", "SLURM_JOB_ID=8", "SLURMD_NODENAME=n1")
			w.cgroup(liar, c.line)
			use(liar, 30, 40)
			w.expectJobs("7=40")

			w.end(liar)
			os.RemoveAll(w.dir + "/sys/fs/cgroup/" + c.dir)
			w.expectJobs("7=40.")
		})
	}
}

func TestJobsShareANodeWithoutCountingCgroups(t *testing.T) {
	w := onSlurm(t, "n1")
	frozen := w.spawn(nil, "sh")
	w.cgroup(frozen, "6:freezer:/slurm_n1/uid_0/job_1/step_batch\n0::/")
	plain := w.spawn(nil, "sh", "SLURM_JOB_ID=2", "SLURMD_NODENAME=n1")
	ours := w.spawn(plain, "sh", "SLURM_JOB_ID=2", "SLURMD_NODENAME=n1", "RHEOSTAT_ATTEMPT=run.1.1")
	elsewhere := w.spawn(nil, "sh", "SLURM_JOB_ID=3", "SLURMD_NODENAME=n2", "RHEOSTAT_ATTEMPT=run.2.1")
	salloc := w.spawn(nil, "bash", "SLURM_JOB_ID=4")
	for _, p := range []*fake{frozen, plain, ours, elsewhere, salloc} {
		w.run(p, 10)
	}
	w.expectJobs("1=10 2=20")
	w.expect("run.1.1=10")

	// A later step adds to the job's total, and a requeued job starts afresh.
	w.end(frozen)
	w.expectJobs("1=10. 2=20")
	step := w.spawn(nil, "a.out", "SLURM_JOB_ID=1", "SLURMD_NODENAME=n1")
	w.run(step, 5)
	w.expectJobs("1=15 2=20")
	w.end(step)
	w.expectJobs("1=15. 2=20")
	w.run(w.spawn(nil, "a.out", "SLURM_JOB_ID=1", "SLURMD_NODENAME=n1", "SLURM_RESTART_COUNT=1"), 7)
	w.expectJobs("1=7 2=20")
}

func TestAJobFromBeforeTheAgentIsUnknown(t *testing.T) {
	w := newWorld(t)
	w.spawn(nil, "slurmd")
	old := w.spawn(nil, "sh", "SLURM_JOB_ID=2", "SLURMD_NODENAME=n1")
	w.run(old, 500)
	w.begin(Config{})
	w.run(old, 10)
	w.expectJobs("2=10?")
}
