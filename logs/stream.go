package logs

import (
	"bytes"
	"errors"
	"os"
)

// batchBytes is how much a stream gathers before it writes unasked.
const batchBytes = 256 << 10

// stream is a file of lines that only grows. Whatever fails, the file holds a
// prefix of the lines that it was given, and the next flush tries the rest.
type stream struct {
	file *os.File
	// settled is the length of the file that needs no more care. pending is what
	// follows it, and its first written bytes are in the file already.
	settled int64
	pending []byte
	written int
}

// Write queues whole lines.
func (s *stream) Write(lines []byte) (int, error) {
	s.pending = append(s.pending, lines...)
	return len(lines), nil
}

func (s *stream) full() bool { return len(s.pending) >= batchBytes }

// write hands the queued lines to the kernel, where they outlive this process.
func (s *stream) write() error {
	end := s.settled + int64(s.written)
	if _, err := s.file.WriteAt(s.pending[s.written:], end); err != nil {
		return errors.Join(err, s.file.Truncate(end))
	}
	s.written = len(s.pending)
	return nil
}

// flush writes the queued lines and forgets them. With sync they are on the
// disk first.
func (s *stream) flush(sync bool) error {
	if len(s.pending) == 0 {
		return nil
	}
	if err := s.write(); err != nil {
		return err
	}
	if sync {
		if err := s.file.Sync(); err != nil {
			// Linux may drop the pages of a failed sync and report the next one as
			// a success, so they have to be written again.
			s.written = 0
			return err
		}
	}
	s.settled += int64(len(s.pending))
	s.pending, s.written = s.pending[:0], 0
	return nil
}

// cut drops what follows an offset, and carries on from there.
func (s *stream) cut(offset int64) error {
	s.settled = offset
	return s.file.Truncate(offset)
}

// wholeLines returns the length of a file less its torn last line, if it has one.
func wholeLines(file *os.File) (int64, error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	block := make([]byte, 4096)
	for end := info.Size(); end > 0; {
		start := max(0, end-int64(len(block)))
		if _, err := file.ReadAt(block[:end-start], start); err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:end-start], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}
