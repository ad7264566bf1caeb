package runfile

import (
	"errors"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// ReadSwitching reads Elektron's switching file, and returns the taskDist of
// each policy in it. A policy whose taskDist is 0 or absent is left out.
func ReadSwitching(path string) (map[string]float64, error) {
	type policy struct {
		TaskDist    float64 `key:"taskdist"`
		VarCPUShare float64 `key:"varcpushare"` // Elektron reads this and does nothing with it
	}
	file, err := settings.ReadFile(path)
	if err == nil {
		err = input.In(path, file.Root.Want(tree.Map))
	}
	if err != nil {
		return nil, err
	}
	taskDist := map[string]float64{}
	for _, entry := range file.Root.Items {
		p, err := settings.Decode[policy](settings.File{Root: entry})
		if err != nil {
			return nil, input.In(path, input.About(entry.Key, err))
		}
		if p.TaskDist == 0 {
			continue
		}
		if err := checkPolicy(entry.Key); err != nil {
			return nil, input.In(path, input.At(entry.Line, err))
		}
		taskDist[entry.Key] = p.TaskDist
	}
	if len(taskDist) == 0 {
		return nil, input.In(path, errors.New(`no policy has a taskDist; write it like {"max-min": {"taskDist": 0.416}}`))
	}
	return taskDist, nil
}
