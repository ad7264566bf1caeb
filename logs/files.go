package logs

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

// The files of a run directory. The last three are derived from the others.
const (
	metaFile       = "run.json"
	spareMetaFile  = "run.json.bak"
	outputDir      = "tasks"
	journalFile    = "events.jsonl"
	powerFile      = "power.csv"
	metricsFile    = "metrics.csv"
	checkpointFile = "checkpoint.json"
	tasksFile      = "tasks.csv"
	jobsFile       = "jobs.csv"
	summaryFile    = "summary.json"
)

// disk writes whole files in a run directory.
type disk struct {
	dir string
	// durable is unset in simulation, where a crash costs only a second run.
	durable bool
}

func (d disk) path(name string) string { return filepath.Join(d.dir, name) }

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}

// replace writes a file so that a crash leaves either the old one or the new.
func (d disk) replace(name string, write func(io.Writer) error) error {
	if d.durable {
		return durable.Write(d.path(name), 0o666, write)
	}
	return durable.Replace(d.path(name), 0o666, write)
}

func (d disk) sync(file *os.File) error {
	if !d.durable {
		return nil
	}
	return file.Sync()
}

// asJSON returns what writes a value as indented JSON.
func asJSON[T any](value T) func(io.Writer) error {
	return func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
}
