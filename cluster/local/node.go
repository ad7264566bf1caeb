package local

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/rheostat-sched/rheostat/cluster/local/internal/supervisor"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Node describes this machine as the cluster does. It has no watts: the core
// accounts for those of the node's meter.
func Node(config configs.Local) (scheduler.NodeInfo, error) {
	host, err := os.Hostname()
	if err != nil {
		return scheduler.NodeInfo{}, fmt.Errorf("finding this machine's name: %w", err)
	}
	if _, err := offeredGPUs(int(config.GPUs)); err != nil {
		return scheduler.NodeInfo{}, err
	}
	if config.RAM == 0 {
		memory, err := mem.VirtualMemory()
		if err != nil {
			return scheduler.NodeInfo{}, fmt.Errorf("finding this machine's memory: %w; set local.ram", err)
		}
		config.RAM = units.MiB(memory.Total >> 20)
	}
	node := scheduler.NodeInfo{Name: host, Host: host, Class: config.Class, Total: scheduler.Resources{
		CPU:  units.ToMilli(cmp.Or(config.CPU, float64(runtime.NumCPU()))),
		RAM:  units.ToMilli(config.RAM),
		GPUs: units.ToMilli(config.GPUs),
	}}
	if config.Class != "" {
		node.Attributes = map[string]string{"class": config.Class}
	}
	return node, nil
}

// Describe returns the cluster's node, and may be called before Start.
func (c *Cluster) Describe() (scheduler.NodeInfo, error) {
	node, err := Node(c.config.Local)
	node.Name = cmp.Or(c.config.Name, node.Name)
	return node, err
}

// origin is the file in the run directory that says where the run was started.
type origin struct {
	Format  int    `json:"format"`
	WorkDir string `json:"work_dir"`
}

// workDir returns the directory in which a run's tasks run: the current one,
// unless the run was started in another.
func workDir(runDir string) (string, error) {
	path, o := filepath.Join(runDir, "local.json"), origin{Format: supervisor.Format}
	text, err := os.ReadFile(path)
	// An empty file is a write that was cut short, before any task ran.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		if o.WorkDir, err = os.Getwd(); err != nil {
			return "", err
		}
		text, _ = json.Marshal(o)
		return o.WorkDir, os.WriteFile(path, append(text, '\n'), 0o644)
	}
	if err == nil {
		err = json.Unmarshal(text, &o)
	}
	if err == nil && o.Format > supervisor.Format {
		err = supervisor.ErrNewer
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w; remove it, and tasks run in the directory where you resume", path, err)
	}
	return o.WorkDir, checkWorkDir(o.WorkDir)
}

// checkWorkDir is needed because exec blames the command for a missing directory.
func checkWorkDir(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("tasks run in the directory where the run was first started; make it again: %w", err)
	}
	return nil
}
