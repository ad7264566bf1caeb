package doctorcmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// chart prints findings as they come, and counts them. The text of a warning or
// a failure includes its remedy.
type chart struct {
	out                io.Writer
	begun              bool
	warnings, failures int
	// badInput is set when a failure was a mistake in the user's files or flags.
	badInput bool
}

func (c *chart) section(title string) {
	if c.begun {
		fmt.Fprintln(c.out)
	}
	c.begun = true
	fmt.Fprintln(c.out, title)
}

func (c *chart) ok(subject, format string, args ...any) {
	c.line("ok", subject, fmt.Sprintf(format, args...))
}

// note is for what is neither right nor wrong.
func (c *chart) note(subject, format string, args ...any) {
	c.line("-", subject, fmt.Sprintf(format, args...))
}

func (c *chart) warn(subject, format string, args ...any) {
	c.warnings++
	c.line("warn", subject, fmt.Sprintf(format, args...))
}

func (c *chart) fail(subject string, err error) {
	c.failures++
	c.badInput = c.badInput || isBadInput(err)
	c.line("FAIL", subject, err.Error())
}

// problem is a failure if the run needs what went wrong, and otherwise a warning.
func (c *chart) problem(needed bool, subject string, err error) {
	if needed {
		c.fail(subject, err)
	} else {
		c.warn(subject, "%v", err)
	}
}

func (c *chart) line(verdict, subject, text string) {
	text = strings.ReplaceAll(subject+": "+text, "\n", "\n        ")
	fmt.Fprintf(c.out, "  %-4s  %s\n", verdict, terminal.Printable(text))
}

func isBadInput(err error) bool { return fault.Status(err) == fault.Status(fault.Inputf("")) }
