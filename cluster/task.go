package cluster

import (
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

// Env returns the variables that an attempt gets on every cluster: the task's
// own, and those that say which attempt it is and where the rest of its job runs.
func (r Run) Env(l scheduler.Launch) map[string]string {
	env := map[string]string{}
	maps.Copy(env, l.Task.Env)
	env[KeyVariable] = r.Key(l.Attempt)
	env["RHEOSTAT_TASK_ID"] = l.Attempt.Task.Label(l.Task.Name)
	env["RHEOSTAT_TASK_TRY"] = strconv.Itoa(l.Attempt.Try)
	env["RHEOSTAT_TASK_CPU"] = l.Take.CPU.String()
	env["RHEOSTAT_TASK_NODE"] = l.Node
	rank, hosts := 0, []string{"localhost"}
	if l.Gang != nil {
		rank, hosts = int(l.Attempt.Task-l.Gang.First), l.Gang.Hosts
	}
	env["RHEOSTAT_TASK_JOB"] = r.Key(scheduler.AttemptID{Task: l.Attempt.Task - scheduler.TaskID(rank), Try: l.Attempt.Try})
	env["RHEOSTAT_TASK_RANK"] = strconv.Itoa(rank)
	env["RHEOSTAT_TASK_SIZE"] = strconv.Itoa(len(hosts))
	env["RHEOSTAT_TASK_HOSTS"] = strings.Join(hosts, ",")
	if dir := workDir(l.Task); dir != "" {
		env[dirVariable] = dir
	}
	return env
}

const dirVariable = "RHEOSTAT_TASK_DIR"

// workDir returns where a task should run, or "" to leave that to the cluster. An image
// has files of its own, among which the submitter's directory means nothing.
func workDir(t *workload.Task) string {
	if t.Image != "" || filepath.IsAbs(t.Dir) {
		return t.Dir
	}
	return filepath.Join(t.SubmitDir, t.Dir)
}

// Script returns the shell command that runs a task in its directory, given [Run.Env].
// Nodes need not share the submitter's files, so only a directory that was asked for
// has to be there.
func Script(t *workload.Task) string {
	const enter = `cd -- "$` + dirVariable + `"`
	switch {
	case t.Dir != "":
		return enter + " || exit; " + t.Cmd
	case workDir(t) != "":
		return enter + "; " + t.Cmd
	}
	return t.Cmd
}
