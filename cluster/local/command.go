package local

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
)

// inherited are the variables of ours that tasks get. Any other might be a
// secret. A name that ends in "_" stands for all that begin with it.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_", "XDG_",
	"LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", visibleVariable, "CUDA_DEVICE_ORDER",
}

// ambient returns those of our variables that are on a list, as NAME=value.
func ambient(allowed []string) []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(allowed, func(a string) bool {
			return name == a || strings.HasSuffix(a, "_") && strings.HasPrefix(name, a)
		})
	})
}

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
		spec.Command, spec.Env = []string{"/bin/sh", "-c", "--", l.Task.Cmd}, append(ambient(inherited), own...)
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
