// Package fault marks the errors that decide the program's exit status.
package fault

import (
	"errors"
	"fmt"
)

// ErrInterrupted is the end of work that the user stopped.
var ErrInterrupted = errors.New("interrupted")

type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// Input marks err as the fault of the user's input, found before anything was
// launched. It returns nil for nil.
func Input(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

// Inputf is [Input] of [fmt.Errorf].
func Inputf(format string, args ...any) error { return Input(fmt.Errorf(format, args...)) }

// Status returns the exit status for an error.
func Status(err error) int {
	switch {
	case err == nil:
		return 0
	case errors.As(err, new(inputError)):
		return 2
	case errors.Is(err, ErrInterrupted):
		return 130
	}
	return 1
}
