// Package input holds what the readers of users' files have in common: getting
// the text, matching names, reading amounts and dates, and saying
// where a mistake is.
package input

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// ReadFile returns the content of a file, refusing more than limit bytes.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, In(path, errors.Unwrap(err))
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.Size() > int64(limit) {
		return nil, In(path, TooLarge(limit))
	}
	data, err := ReadAll(file, limit)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return data, In(path, err)
}

// ReadAll reads r to its end, refusing more than limit bytes.
func ReadAll(r io.Reader, limit int) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if len(data) > limit {
		return nil, TooLarge(limit)
	}
	return data, err
}

// TooLarge is the error for a file of more than limit bytes.
func TooLarge(limit int) error {
	return fmt.Errorf("larger than the limit of %d MiB for this kind of file", limit>>20)
}
