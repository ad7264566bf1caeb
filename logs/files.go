package logs

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// The files of a run directory. The last two are derived from the others.
const (
	metaFile       = "run.json"
	journalFile    = "events.jsonl"
	powerFile      = "power.csv"
	metricsFile    = "metrics.csv"
	checkpointFile = "checkpoint.json"
	tasksFile      = "tasks.csv"
	summaryFile    = "summary.json"
)

// disk writes whole files in a run directory.
type disk struct {
	dir string
	// durable is unset in simulation, where a crash costs only a second run.
	durable bool
}

func (d disk) path(name string) string { return filepath.Join(d.dir, name) }

// replace writes a file so that a crash leaves either the old one or the new.
func (d disk) replace(name string, write func(io.Writer) error) error {
	draft, err := os.Create(d.path("." + name + ".new"))
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	if err := errors.Join(write(draft), d.sync(draft), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), d.path(name)); err != nil {
		return err
	}
	dir, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	return d.sync(dir)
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
