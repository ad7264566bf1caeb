package cluster

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// MaxOutput is how much of the end of an attempt's "stdout" or "stderr" is read.
const MaxOutput = 8 << 20

// OutputDir returns the directory for an attempt's "stdout" and "stderr". It is
// made of numbers, because task names never form paths.
func (r Run) OutputDir(id scheduler.AttemptID) string {
	return filepath.Join(r.Dir, "tasks", fmt.Sprintf("%d.%d", id.Task, id.Try))
}

// ReadOutput returns the end of a file in an attempt's [Run.OutputDir].
func (r Run) ReadOutput(id scheduler.AttemptID, name string) ([]byte, error) {
	file, err := os.Open(filepath.Join(r.OutputDir(id), name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	skipped := max(size-MaxOutput, 0)
	text, err := io.ReadAll(io.NewSectionReader(file, skipped, size-skipped))
	if skipped > 0 {
		text = fmt.Appendf(nil, "[the first %d bytes are in %s]\n%s", skipped, file.Name(), text)
	}
	return text, err
}
