package workload

import (
	"fmt"
	"maps"
)

const (
	maxRows      = 5_000_000
	maxInstances = 20_000_000
	// maxMemory holds rows with many variables or phases to little more than the
	// most rows take without any.
	maxMemory = 2 << 30
	// rowBytes is about the size of a Task and its Truth.
	rowBytes = 288
)

var errTooManyRows = fmt.Errorf("past the limit of %d rows or %d instances; split the workload", maxRows, maxInstances)

// builder gathers a workload's rows, and holds it to the limits.
type builder struct {
	Workload
	opts  Options
	entry entry
	// expected is about how many rows the file has, or 0.
	expected  int
	instances int
	memory    int64
	// latest has, for some names, the last row that had maps.
	latest map[string]int
}

// add appends a row that has been checked.
func (b *builder) add(task Task, truth Truth) error {
	b.instances += task.Tasks()
	b.memory += b.reuseMaps(&task) + int64(rowBytes+len(task.Cmd)+len(task.Image)+16*len(truth.Phases))
	switch {
	case b.instances > maxInstances || len(b.Tasks) == maxRows:
		return errTooManyRows
	case b.memory > maxMemory:
		return fmt.Errorf("the rows so far take %d GiB of memory, which is the limit; split the workload", maxMemory>>30)
	case len(b.Tasks) == 1000:
		// Making room at once halves the peak memory. By now the file is a workload.
		rows := min(b.expected, maxRows)
		b.Tasks, b.Truths = append(make([]Task, 0, rows), b.Tasks...), append(make([]Truth, 0, rows), b.Truths...)
	}
	b.Tasks, b.Truths = append(b.Tasks, task), append(b.Truths, truth)
	return nil
}

// reuseMaps gives a task the maps of the last one of its name, where they are equal.
// It returns about how many bytes the others take.
func (b *builder) reuseMaps(task *Task) (size int64) {
	if task.Env == nil && task.ClassToWatts == nil {
		return 0
	}
	var last Task
	i, known := b.latest[task.Name]
	if known {
		last = b.Tasks[i]
	}
	if known || len(b.latest) < 10_000 {
		b.latest[task.Name] = len(b.Tasks)
	}
	if maps.Equal(task.Env, last.Env) {
		task.Env = last.Env
	} else {
		size += sizeOf(task.Env)
		for _, value := range task.Env {
			size += int64(len(value))
		}
	}
	if maps.Equal(task.ClassToWatts, last.ClassToWatts) {
		task.ClassToWatts = last.ClassToWatts
	} else {
		size += sizeOf(task.ClassToWatts)
	}
	return size
}

// sizeOf estimates a map's bytes, with its keys. Go gives it at least eight slots.
func sizeOf[T any](values map[string]T) (size int64) {
	for key := range values {
		size = max(size, 272) + int64(64+len(key))
	}
	return size
}

func (b *builder) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}
