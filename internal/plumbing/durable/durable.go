// Package durable replaces files whole or not at all. A path has one writer at a time.
package durable

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Draft returns where a file's next content is written before it takes the file's
// place. A crash may leave it behind, and the next write takes it over.
func Draft(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
}

// Replace gives a file the content that write makes, or leaves it as it was if that
// fails. The writer is buffered and keeps its first error, so write need not check it.
// The file is no more open than perm, nor than it was.
//
// It does not wait for the disk, so it suits what can be made again after a power cut.
func Replace(path string, perm fs.FileMode, write func(io.Writer) error) error {
	return replace(path, perm, write, func(*os.File) error { return nil })
}

// Write is [Replace], and returns once the file is on disk.
func Write(path string, perm fs.FileMode, write func(io.Writer) error) error {
	if err := replace(path, perm, write, (*os.File).Sync); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}

// WriteFile is [Write] of some bytes. It creates the directory if need be.
func WriteFile(path string, data []byte, perm fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return Write(path, perm, Bytes(data))
}

// Bytes returns what writes data.
func Bytes(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

func replace(path string, perm fs.FileMode, write func(io.Writer) error, sync func(*os.File) error) error {
	if old, err := os.Stat(path); err == nil {
		perm &= old.Mode() | 0o200
	}
	draft, err := os.OpenFile(Draft(path), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(draft)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err = errors.Join(err, sync(draft), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // Give back the room; err is the one to tell.
	}
	return err
}
