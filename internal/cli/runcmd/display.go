package runcmd

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
)

const (
	// plainEvery is the time between progress lines that are not on a terminal. It
	// grows to plainLongest while nothing but the time changes.
	plainEvery   = 2 * time.Second
	plainLongest = time.Minute
	barWidth     = 20
	// A line that wrapped could not be erased, so the terminal is told to cut it.
	wrapOff, wrapOn = "\x1b[?7l", "\x1b[?7h"
)

// display shows a run's progress: redrawn in place on a terminal, and as plain
// lines elsewhere.
type display struct {
	mu  sync.Mutex
	out io.Writer
	// terminal is the terminal's file descriptor, or -1.
	terminal int
	// drawn is the number of lines that the next write replaces.
	drawn   int
	shownAt time.Time
	shown   engine.Progress
}

func newDisplay(out io.Writer) *display {
	d := &display{out: out, terminal: -1, shownAt: time.Now()}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" {
		d.terminal = int(file.Fd())
	}
	return d
}

func (d *display) notice(message string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprintln(d.out, d.erase()+"rheostat: "+terminal.Printable(message))
}

func (d *display) clear() {
	d.mu.Lock()
	defer d.mu.Unlock()
	fmt.Fprint(d.out, d.erase())
}

// erase returns the codes that remove the progress lines.
func (d *display) erase() string {
	lines := d.drawn
	if d.drawn = 0; lines == 0 {
		return ""
	}
	return fmt.Sprintf("\r\x1b[%dA\x1b[J", lines)
}

func (d *display) progress(p engine.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.terminal < 0 {
		if since := time.Since(d.shownAt); since >= plainLongest || since >= plainEvery && (p.Counts != d.shown.Counts || p.Wait != d.shown.Wait) {
			d.shownAt, d.shown = time.Now(), p
			fmt.Fprintln(d.out, terminal.Printable(strings.TrimSuffix(status(p)+"; "+p.Wait, "; ")))
		}
		return
	}
	width, _, _ := term.GetSize(d.terminal)
	lines := []string{status(p)}
	// The bar gives way to the figures.
	if bar := min(barWidth, width-2-len(lines[0])); bar > 0 {
		filled := bar * p.Ended() / max(p.Ended()+p.Open(), 1)
		lines[0] = strings.Repeat("█", filled) + strings.Repeat("░", bar-filled) + " " + lines[0]
	}
	if p.Wait != "" {
		lines = append(lines, p.Wait)
	}
	text := d.erase()
	for _, line := range lines {
		text += wrapOff + terminal.Printable(strings.ReplaceAll(line, "\n", " ")) + wrapOn + "\n"
	}
	d.drawn = len(lines)
	fmt.Fprint(d.out, text)
}

func status(p engine.Progress) string {
	power := p.Watts.String()
	switch {
	case p.Measured == 0:
		power = "power unknown"
	case p.Simulated:
		power += " (simulated)"
	case p.Modelled:
		power += " (modelled)"
	}
	if p.Budget > 0 {
		power += " of " + p.Budget.String()
	}
	if p.Measured > 0 && p.Measured < p.Nodes {
		power += fmt.Sprintf(" on %d of %d nodes", p.Measured, p.Nodes)
	}
	text := fmt.Sprintf("%s, %s, %d/%d done, %d running, %d waiting", p.Now, power, p.Ended(), p.Ended()+p.Open(), p.Running, p.Waiting)
	if bad := p.Ended() - p.Finished; bad > 0 {
		text += fmt.Sprintf(", %d did not finish", bad)
	}
	return text
}
