package cluster

import (
	"fmt"
	"maps"
	"path/filepath"
	"strconv"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Env returns the variables that an attempt gets on every cluster: the task's
// own, and those that say which attempt it is.
func (r Run) Env(l scheduler.Launch) map[string]string {
	env := map[string]string{}
	maps.Copy(env, l.Task.Env)
	env[KeyVariable] = r.Key(l.Attempt)
	env["RHEOSTAT_TASK_ID"] = l.Attempt.Task.Label(l.Task.Name)
	env["RHEOSTAT_TASK_TRY"] = strconv.Itoa(l.Attempt.Try)
	env["RHEOSTAT_TASK_CPU"] = l.Take.CPU.String()
	env["RHEOSTAT_TASK_NODE"] = l.Node
	return env
}

// OutputDir returns the directory for an attempt's "stdout" and "stderr". It is
// made of numbers, because task names never form paths.
func (r Run) OutputDir(id scheduler.AttemptID) string {
	return filepath.Join(r.Dir, "tasks", fmt.Sprintf("%d.%d", id.Task, id.Try))
}
