package estimate

import "github.com/rheostat-sched/rheostat/units"

const (
	// A measured draw is far from the declared one when it is off by both of these.
	farRatio, farWatts = 0.25, 5
	// maxAwaited bounds the attempts kept while their energy is on its way.
	maxAwaited = 4096
)

// Attempt names an attempt whose energy is awaited.
type Attempt struct {
	Task int64
	Try  int
}

// outcomes is what is kept of attempts that have finished.
type outcomes struct {
	// awaited are those that no sample covered.
	awaited map[Attempt]shortAttempt
	// surprise is a moving average, over timed attempts, of their run times' errors.
	surprise float64
	timed    int
}

type shortAttempt struct {
	trace  Trace
	length units.Seconds
}

// Await keeps a finished attempt that no sample covered until its energy is known.
func (m *Model) Await(id Attempt, t *Trace, length units.Seconds) {
	if m.awaited == nil || len(m.awaited) >= maxAwaited {
		m.awaited = map[Attempt]shortAttempt{}
	}
	m.awaited[id] = shortAttempt{*t, length}
}

// Spent learns from the energy of an attempt, if that was awaited.
func (m *Model) Spent(id Attempt, joules units.Joules) {
	short, ok := m.awaited[id]
	if delete(m.awaited, id); !ok || short.length <= 0 {
		return
	}
	t := &short.trace
	perCore := joules.Per(short.length) / units.Watts(t.row.size(t.host))
	m.record(t, reading{perCore: perCore, doubt: perCore / 4, trust: 0.5, capped: t.Capped}, 0, short.length)
	m.Prove(t, short.length)
}

// Misdeclared reports, once for a name, that a measured attempt's declared watts are
// far from what it draws.
func (m *Model) Misdeclared(t *Trace, declared units.Watts) (draws units.Watts, far bool) {
	if declared == 0 || t.row.Name.warned {
		return 0, false
	}
	g := t.row.Guess(t.host)
	// Users declare means or peaks, so anything between the two is right.
	off := max(min(g.Mean, t.Level)-declared, 0)
	if g.Basis == ThisJob {
		off = max(off, declared-g.Peak)
	}
	t.row.Name.warned = off-2*g.Error > max(farRatio*declared, farWatts)
	return g.Mean, t.row.Name.warned
}
