// Package input holds what the readers of users' files have in common: getting
// the text, matching names, reading dates and saying where a mistake is.
package input

import (
	"bytes"
	"compress/gzip"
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
	var size int64
	if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	data, err := readAll(file, size, limit)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return data, In(path, err)
}

// Gunzip unpacks data, refusing to make more than limit bytes of it.
func Gunzip(data []byte, limit int) ([]byte, error) {
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = readAll(unpacked, 0, limit)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot be unpacked: %w", err)
	}
	return data, nil
}

// readAll reads r, which is expected to hold size bytes.
func readAll(r io.Reader, size int64, limit int) ([]byte, error) {
	if size > int64(limit) {
		return nil, TooLarge(limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(r, int64(limit)+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit {
		return nil, TooLarge(limit)
	}
	return data.Bytes(), nil
}

// TooLarge is the error for a file of more than limit bytes.
func TooLarge(limit int) error {
	return fmt.Errorf("larger than the limit of %d MiB for this kind of file", limit>>20)
}
