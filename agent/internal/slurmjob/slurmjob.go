// Package slurmjob tells from a process's files in /proc which Slurm job it is part of.
package slurmjob

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Job is a process's. Its zero value is none.
type Job struct {
	// ID is the job's number. It is empty where the cgroup has an opaque name, as from
	// Slurm 26.05, and nothing else tells.
	ID string
	// Node is Slurm's name for this machine, if known, and Restarts how often the job
	// has been requeued.
	Node, Restarts string
	// Cgroup is the path of the job's, if it has one. V1 is set if that is in the cpuacct
	// hierarchy and V2 if in the unified one; with neither, it counts no CPU time.
	Cgroup string
	V1, V2 bool
}

var (
	// path matches "/slurm[_NODE]/uid_U/job_J" and ".../[NODE_]slurmstepd.scope/job_J".
	path = regexp.MustCompile(`^(.*?/(?:slurm(?:_([^/]+))?/uid_\d+|(?:([^/]+)_)?slurmstepd\.scope)/(?:job_(\d+)|s[0-9A-Z]{13}))(?:/|$)`)
	// title is the command line that slurmstepd gives itself.
	title  = regexp.MustCompile(`^slurmstepd: \[(\d+)\.`)
	number = regexp.MustCompile(`^\d{1,10}$`)
)

// Of finds a process's job by its cgroup, which its user cannot change, or else by the
// variables that slurmd gave it. read returns a file of the process's, such as "cgroup".
func Of(read func(file string) []byte) (job Job) {
	for line := range strings.Lines(string(read("cgroup"))) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if m := path.FindStringSubmatch(fields[len(fields)-1]); m != nil && len(fields) == 3 && !job.V1 && !job.V2 {
			job = Job{ID: m[4], Node: m[2] + m[3], Cgroup: m[1], V1: slices.Contains(strings.Split(fields[1], ","), "cpuacct"), V2: fields[1] == ""}
		}
	}
	if job.Cgroup != "" && job.ID == "" {
		if m := title.FindSubmatch(read("cmdline")); m != nil {
			job.ID = string(m[1])
		}
	}
	said := FromEnviron(read("environ"))
	job.ID, job.Node, job.Restarts = cmp.Or(job.ID, said.ID), cmp.Or(job.Node, said.Node), said.Restarts
	return job
}

// FromEnviron returns the job that an environment names. The shell of salloc has a job's
// id and is not part of it, but only slurmd gives the node's name.
func FromEnviron(environ []byte) (job Job) {
	for variable := range bytes.SplitSeq(environ, []byte{0}) {
		switch name, value, _ := bytes.Cut(variable, []byte("=")); string(name) {
		case "SLURM_JOB_ID":
			job.ID = string(value)
		case "SLURMD_NODENAME":
			job.Node = string(value)
		case "SLURM_RESTART_COUNT":
			job.Restarts = string(value)
		}
	}
	if job.Node == "" || !number.MatchString(job.ID) {
		return Job{}
	}
	return job
}

// Elsewhere reports whether the job is known to be on another of the Slurm nodes that
// share this machine. node is "" where there is only one.
func (j Job) Elsewhere(node string) bool { return node != "" && j.Node != "" && j.Node != node }
