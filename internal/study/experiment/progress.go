package experiment

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// progress writes a line as runs end, with the time that is left.
type progress struct {
	out io.Writer

	mu          sync.Mutex
	done, total int
	// Simulations and real runs are separate phases, since their pace differs.
	began        time.Time
	passed, size int
	lastLine     time.Time
}

func (p *progress) say(format string, args ...any) { fmt.Fprintf(p.out, format+"\n", args...) }

func (p *progress) start(dir string, cells, kept int) {
	p.done = kept
	p.say("%d runs of %d cells, in %s", p.total, cells, dir)
	if kept > 0 {
		p.say("%d of them are kept from before, with the same settings and inputs", kept)
	}
}

// begin starts a phase of so many runs.
func (p *progress) begin(size int) {
	p.began, p.lastLine, p.passed, p.size = time.Now(), time.Now(), 0, size
}

// pass counts a run that is not one of the total.
func (p *progress) pass() { p.passed++ }

// finish counts a run. Quick simulations get a line a second between them.
func (p *progress) finish(t trial, o outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.done, p.passed = p.done+1, p.passed+1
	if t.simulated() && o.err == nil && time.Since(p.lastLine) < time.Second && p.passed < p.size {
		return
	}
	p.lastLine = time.Now()
	state := "done"
	if o.err != nil {
		state = "failed: " + o.err.Error()
	}
	if left := p.size - p.passed; left > 0 {
		each := time.Since(p.began) / time.Duration(p.passed)
		state += fmt.Sprintf("; about %s left", units.SecondsOf(max(each*time.Duration(left), time.Second).Round(time.Second)))
	}
	p.say("[%d/%d] %s %s", p.done, p.total, t, state)
}
