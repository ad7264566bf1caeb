package cluster

import (
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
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
	env["RHEOSTAT_TASK_RANK"] = strconv.Itoa(rank)
	env["RHEOSTAT_TASK_SIZE"] = strconv.Itoa(len(hosts))
	env["RHEOSTAT_TASK_HOSTS"] = strings.Join(hosts, ",")
	return env
}

// OutputDir returns the directory for an attempt's "stdout" and "stderr". It is
// made of numbers, because task names never form paths.
func (r Run) OutputDir(id scheduler.AttemptID) string {
	return filepath.Join(r.Dir, "tasks", fmt.Sprintf("%d.%d", id.Task, id.Try))
}
