package slurmjob

import "testing"

func TestOf(t *testing.T) {
	const scope, inJob = "/system.slice/slurmstepd.scope/", "SLURM_JOB_ID=8\x00SLURMD_NODENAME=n2\x00SLURM_RESTART_COUNT=1"
	for name, c := range map[string]struct {
		cgroup, cmdline, environ string
		want                     Job
	}{
		"v1, which counts CPU time in one hierarchy": {
			cgroup: "6:freezer:/slurm_n1/uid_9/job_7/step_0\n3:cpu,cpuacct:/slurm_n1/uid_9/job_7/step_0\n0::/\n",
			want:   Job{ID: "7", Node: "n1", Cgroup: "/slurm_n1/uid_9/job_7", V1: true},
		},
		"v2, against a forged variable": {
			cgroup: "0::" + scope + "job_7/step_0/user\n", environ: inJob,
			want: Job{ID: "7", Node: "n2", Restarts: "1", Cgroup: scope + "job_7", V2: true},
		},
		"an opaque cgroup, by its slurmstepd": {
			cgroup: "0::" + scope + "s5K1KKYAYG5D00/step_0/slurm\n", cmdline: "slurmstepd: [7.0]",
			want: Job{ID: "7", Cgroup: scope + "s5K1KKYAYG5D00", V2: true},
		},
		"no cgroup":           {cgroup: "0::/user.slice\n", environ: inJob, want: Job{ID: "8", Node: "n2", Restarts: "1"}},
		"the shell of salloc": {environ: "SLURM_JOB_ID=8"},
		"an id that is text":  {environ: "SLURM_JOB_ID=8|9\x00SLURMD_NODENAME=n2"},
		"a look-alike cgroup": {cgroup: "0::/user.slice/job_7\n"},
	} {
		files := map[string]string{"cgroup": c.cgroup, "cmdline": c.cmdline, "environ": c.environ}
		if got := Of(func(file string) []byte { return []byte(files[file]) }); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
