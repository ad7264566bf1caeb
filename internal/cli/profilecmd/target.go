package profilecmd

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/workload"
)

// target is where the profiled workload goes: a file or, with no path, stdout.
type target struct {
	path     string
	force    bool
	original string
	stdout   io.Writer
}

// check refuses a target that would lose a file, or cannot hold a workload.
func (t target) check() error {
	if t.path == "" {
		return nil
	}
	switch info, err := os.Stat(t.path); {
	case err != nil:
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one with --output, or leave that out for standard output", t.path)
	case !t.force:
		return fmt.Errorf("%s exists; name another file with --output, or replace it with --force (comments are not kept)", t.path)
	}
	return workload.Write(io.Discard, t.path, workload.Workload{})
}

// write falls back to stdout, since the figures may have taken hours to measure.
func (t target) write(w workload.Workload) (err error) {
	if t.path != "" {
		if err = t.save(w); err == nil {
			return nil
		}
		err = fmt.Errorf("%w; the workload went to standard output instead", err)
	}
	name := strings.TrimSuffix(strings.ToLower(t.original), ".gz")
	return errors.Join(err, workload.Write(t.stdout, strings.TrimSuffix(name, ".swf"), w))
}

func (t target) save(w workload.Workload) error {
	var text bytes.Buffer
	if err := errors.Join(t.check(), workload.Write(&text, t.path, w)); err != nil {
		return err
	}
	// A workload's env may hold secrets, so the copy is no more readable than the original.
	info, err := os.Stat(t.original)
	if err != nil {
		return err
	}
	return durable.WriteFile(t.path, text.Bytes(), info.Mode().Perm()|0o200)
}
