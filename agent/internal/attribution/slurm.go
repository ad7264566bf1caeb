package attribution

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/agent/internal/slurmjob"
)

// maxCarried is how many ended accounts of jobs are remembered, at the least.
const maxCarried = 4096

// slurm is a tracker's part in accounting for Slurm's jobs. A task of ours may be inside a
// job, so the jobs have a tracker of their own, which divides the same energy.
type slurm struct {
	// jobs is that tracker, from when Slurm's daemon is first seen. ofJobs is set in it.
	jobs   *Tracker
	ofJobs bool
	// carried has the totals of jobs whose processes have all ended, since a job may start
	// another step on the node. It is emptied into older when it is full.
	carried, older map[string]Task
}

// noticeSlurm begins to account for jobs if a process is Slurm's.
func (tr *Tracker) noticeSlurm(p process) {
	if tr.jobs == nil && !tr.ofJobs && !tr.config.LocalOnly && (strings.HasPrefix(p.name, "slurmd") || strings.HasPrefix(p.name, "slurmstepd")) {
		tr.jobs = newTracker(tr.config)
		tr.jobs.ofJobs, tr.jobs.born = true, tr.born
		tr.jobs.observe()
	}
}

// Jobs returns the tracker whose tasks are Slurm's jobs, by id, or nil if this machine runs
// no Slurm. A job may be final more than once; its last Total is the whole.
func (tr *Tracker) Jobs() *Tracker {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.jobs
}

// recogniseJob places a process in its job, and reports whether it has one.
func (tr *Tracker) recogniseJob(p process) bool {
	job := slurmjob.Of(func(file string) []byte {
		text, _ := tr.kernel.read(tr.kernel.path(p.pid, file))
		return text
	})
	if i := slices.IndexFunc(tr.accounts, func(a *account) bool { return job.Cgroup != "" && a.job.Cgroup == job.Cgroup }); i >= 0 {
		job.ID = tr.accounts[i].key
	}
	if job.ID == "" || job.Elsewhere(tr.config.SlurmNode) {
		return false
	}
	a := tr.account(job.ID)
	if a.owner != ours {
		earlier := cmp.Or(tr.carried[carryKey(job)], tr.older[carryKey(job)])
		a.owner, a.job, a.total, a.unknown = ours, job, earlier.Total, earlier.Unknown
	}
	if a.boards == "" {
		environ, _ := tr.kernel.read(tr.kernel.path(p.pid, "environ"))
		_, from := parseEnviron(environ)
		a.boards = from.boards
	}
	counted := (job.V1 || job.V2) && a.count(tr.kernel, cgroup{job.V1, job.Cgroup, job.Cgroup})
	tr.members[p.pid] = a.join(tr.kernel, p, counted)
	if p.start < tr.born {
		a.unknown, a.stale = beganUnseen, true
	}
	return true
}

func carryKey(job slurmjob.Job) string { return job.ID + "/" + job.Restarts }

// jobLives reports whether a job has a process, or a cgroup that counts for it.
func (a *account) jobLives() bool {
	return len(a.members) > 0 || slices.ContainsFunc(a.groups, (*group).exists)
}

// carry remembers a job's total, unless its cgroup's removal has shown that it is over.
func (tr *Tracker) carry(a *account) {
	if len(a.groups) > 0 {
		return
	}
	if tr.carried == nil || len(tr.carried) >= maxCarried {
		tr.carried, tr.older = map[string]Task{}, tr.carried
	}
	tr.carried[carryKey(a.job)] = Task{Total: a.total, Unknown: a.unknown}
}
