// Package rapl reads energy counters and sets power limits through Linux's
// powercap interface, on Intel and AMD processors.
//
// A node's total is every package and every DRAM zone, each counted once. It is
// processor and memory power, not power at the wall.
package rapl

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// FS is a sysfs tree. Paths are relative to its root, such as "class/powercap".
type FS interface {
	// List returns the names in a directory, sorted.
	List(path string) ([]string, error)
	// Read returns an attribute without its final newline.
	Read(path string) (string, error)
	// Write sets an attribute that exists.
	Write(path, value string) error
}

// Dir is the [FS] under a directory, normally "/sys".
type Dir string

// List implements [FS].
func (d Dir) List(path string) ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(string(d), path))
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// Read implements [FS]. The kernel never gives an empty attribute, but a tree
// of plain files does while one is being rewritten, so that is tried again.
func (d Dir) Read(path string) (string, error) {
	for pause := time.Duration(0); ; pause += time.Millisecond {
		text, err := readAttribute(filepath.Join(string(d), path))
		if err != nil || len(text) > 0 || pause > 8*time.Millisecond {
			line, _, _ := strings.Cut(text, "\n")
			return strings.TrimSpace(line), err
		}
		time.Sleep(pause)
	}
}

// readAttribute makes half the system calls of [os.ReadFile], on a path that runs
// for every zone in every sample.
func readAttribute(path string) (string, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer syscall.Close(fd)
	var text [128]byte
	n, err := syscall.Read(fd, text[:])
	if err != nil {
		return "", &os.PathError{Op: "read", Path: path, Err: err}
	}
	return string(text[:n]), nil
}

// Write implements [FS]. The kernel reports a refusal from the one write call, and
// ignores truncation. A plain file is truncated last, so that it holds the old
// value or the new one whenever the process dies.
func (d Dir) Write(path, value string) error {
	file, err := os.OpenFile(filepath.Join(string(d), path), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	length, err := file.WriteString(value + "\n")
	if err == nil {
		_ = file.Truncate(int64(length)) // Only the first line is read.
	}
	return errors.Join(err, file.Close())
}

func readNumber(fsys FS, path string) (uint64, error) {
	text, err := fsys.Read(path)
	if err != nil {
		return 0, err
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s holds %.40q, not a number", path, text)
	}
	return number, nil
}

// readOptional returns 0 for a figure that is missing or unreadable. Drivers use
// all three to mean unknown.
func readOptional(fsys FS, path string) uint64 {
	number, _ := readNumber(fsys, path)
	return number
}

func fromMicrowatts(n uint64) units.Watts { return units.Watts(n) / 1e6 }
