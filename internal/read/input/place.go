package input

import (
	"errors"
	"fmt"
)

// placed is a mistake and where it is. Parsers know the line and their callers
// the file, so the two are added separately.
type placed struct {
	file string
	line int
	err  error
}

func (p placed) Unwrap() error { return p.err }

func (p placed) Error() string {
	switch {
	case p.file != "" && p.line > 0:
		return fmt.Sprintf("%s:%d: %v", p.file, p.line, p.err)
	case p.file != "":
		return fmt.Sprintf("%s: %v", p.file, p.err)
	case p.line > 0:
		return fmt.Sprintf("line %d: %v", p.line, p.err)
	}
	return p.err.Error()
}

// edit changes the place of err. It returns nil for nil.
func edit(err error, change func(*placed)) error {
	if err == nil {
		return nil
	}
	p, ok := errors.AsType[placed](err)
	if !ok || p.Error() != err.Error() {
		p = placed{err: err}
	}
	change(&p)
	return p
}

// In puts err in a file. It returns nil for nil.
func In(file string, err error) error {
	return edit(err, func(p *placed) {
		if p.file != "" && p.file != file {
			*p = placed{err: *p}
		}
		p.file = file
	})
}

// At puts err on a line, unless it is on one already. It returns nil for nil.
func At(line int, err error) error {
	return edit(err, func(p *placed) {
		if p.file != "" {
			*p = placed{err: *p}
		}
		if p.line == 0 {
			p.line = line
		}
	})
}

// About says which task, field or key err concerns, keeping its line in front.
// It returns nil for nil.
func About(subject string, err error) error {
	return edit(err, func(p *placed) {
		if p.file != "" {
			*p = placed{err: *p}
		}
		p.err = fmt.Errorf("%s: %w", subject, p.err)
	})
}
