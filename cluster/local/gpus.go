package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// visibleVariable lists the GPUs that a CUDA or HIP program may use.
const visibleVariable = "CUDA_VISIBLE_DEVICES"

// gpusFile is in the directory of an attempt that has GPUs, from before it starts.
const gpusFile = "gpus.json"

type assignment struct {
	Format int      `json:"format"`
	GPUs   []string `json:"gpus"`
}

// offeredGPUs names the first count of the GPUs that this process may use.
func offeredGPUs(count int) (gpus []string, err error) {
	list, limited := os.LookupEnv(visibleVariable)
	if !limited {
		for i := range count {
			gpus = append(gpus, strconv.Itoa(i))
		}
		return gpus, nil
	}
	for _, gpu := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' }) {
		if gpu == "-1" { // which hides all that follow
			break
		} else if !slices.Contains(gpus, gpu) {
			gpus = append(gpus, gpu)
		}
	}
	if len(gpus) < count {
		return nil, fault.Inputf("local.gpus is %d, but %s=%s allows %d; lower the one or unset the other", count, visibleVariable, list, len(gpus))
	}
	return gpus[:count], nil
}

// CheckGPUs refuses to number more GPUs than the machine has been found with, if it has any.
func CheckGPUs(settings configs.Local, found int) error {
	if _, named := os.LookupEnv(visibleVariable); !named && found > 0 && found < int(settings.GPUs) {
		return fault.Inputf("local.gpus is %v, but this machine has %d; lower it, or name the devices in %s", settings.GPUs, found, visibleVariable)
	}
	return nil
}

// gpuEnv returns the variables that hold a process to some GPUs.
func gpuEnv(gpus []string) []string {
	env := []string{visibleVariable + "=" + strings.Join(gpus, ",")}
	if _, limited := os.LookupEnv(visibleVariable); !limited {
		// Container engines number GPUs so, and CUDA by speed unless told.
		env = append(env, "CUDA_DEVICE_ORDER=PCI_BUS_ID")
	}
	return env
}

// assignGPUs gives an attempt GPUs that no other holds, unless an earlier launch did.
func (c *Cluster) assignGPUs(a *attempt) error {
	count := int(a.Take.GPUs / 1000)
	if count == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	dir := c.run.OutputDir(a.Attempt)
	var err error
	if a.gpus, err = assignedGPUs(dir); err != nil || a.gpus != nil {
		return err
	}
	free := slices.Clone(c.gpus)
	for _, other := range c.attempts {
		free = slices.DeleteFunc(free, func(gpu string) bool { return slices.Contains(other.gpus, gpu) })
	}
	if len(free) < count {
		return fmt.Errorf("it needs %d GPUs, and %d are free", count, len(free))
	}
	a.gpus = free[:count]
	text, err := json.Marshal(assignment{supervisor.Format, a.gpus})
	return errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, gpusFile), append(text, '\n'), 0o644))
}

// assignedGPUs returns those of the attempt in a directory.
func assignedGPUs(dir string) ([]string, error) {
	path := filepath.Join(dir, gpusFile)
	text, err := os.ReadFile(path)
	// An empty file is a write that was cut short, before the task ran.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var a assignment
	if err := json.Unmarshal(text, &a); err != nil {
		return nil, fmt.Errorf("%s: %w; delete it, and another task may be given the same GPUs", path, err)
	}
	return a.GPUs, nil
}
