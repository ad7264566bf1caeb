package experiment

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
)

// Open reads the cells that an experiment last compared. It needs neither the
// input files nor the program that made the runs, and the directory may have moved.
func Open(dir string) ([]report.Group, error) {
	if _, err := readManifest(dir); err != nil {
		return nil, err
	}
	var stored struct{ Groups []report.Group }
	text, err := os.ReadFile(filepath.Join(dir, report.ComparisonJSON))
	if err != nil || json.Unmarshal(text, &stored) != nil || len(stored.Groups) == 0 {
		return nil, fmt.Errorf("%s has no comparison yet; 'rheostat experiment --resume %[1]s' completes it", dir)
	}
	for _, g := range stored.Groups {
		for i, result := range g.Results {
			if result == nil {
				return nil, fmt.Errorf("%s is damaged; 'rheostat experiment --resume %s' writes it again", filepath.Join(dir, report.ComparisonJSON), dir)
			}
			cell, repeat := filepath.Base(filepath.Dir(result.Dir)), filepath.Base(result.Dir)
			run, err := logs.Open(filepath.Join(dir, runsDir, cell, repeat))
			if err != nil {
				return nil, err
			}
			g.Results[i] = report.ResultOf(run)
		}
	}
	return stored.Groups, nil
}
