package local

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/internal/ambient"
	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
)

// spec says how to run an attempt.
func (c *Cluster) spec(a *attempt) (spec supervisor.Spec, err error) {
	l := a.Launch
	spec.WorkDir, spec.Grace = c.workDir, c.config.Grace.Duration()
	if err := checkWorkDir(c.workDir); err != nil {
		return spec, err
	}
	if spec.Dir, err = filepath.Abs(c.run.OutputDir(l.Attempt)); err != nil {
		return spec, err
	}
	var own []string
	env := c.run.Env(l)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		own = append(own, name+"="+env[name])
	}
	if l.Task.Image == "" {
		// Of two values for a name, the later holds.
		spec.Command, spec.Env = []string{"/bin/sh", "-c", "--", cluster.Script(l.Task)}, append(ambient.ForTasks(visibleVariable), own...)
		if len(c.gpus) > 0 {
			spec.Env = append(spec.Env, gpuEnv(a.gpus)...)
		}
		return spec, nil
	}
	engine, err := c.engine.get(l.Task)
	if err != nil {
		return spec, err
	}
	name := "rheostat-" + c.run.Key(l.Attempt)
	spec.Command, spec.Remove, spec.Env = engine.run(name, l.Task, own, a.gpus), engine.remove(name), engineEnv()
	return spec, nil
}
