package estimate

import (
	"math"

	"github.com/rheostat-sched/rheostat/units"
)

// Timed learns from how long an instance took that ran to its end. expected is the
// length that it was launched with, or 0.
func (m *Model) Timed(t *Trace, took, expected units.Seconds) {
	m.score(took, expected)
	h := t.row.Name.historyOn(t.host)
	was := h.recent()
	h.latest = [2]units.Seconds{took, h.latest[0]}
	news := m.Recent && moved(was, h.recent())
	// A capped run is only an upper bound, so it counts until there is a better one.
	if h.runs == 0 || h.slowed || !t.Capped {
		if h.slowed && !t.Capped {
			h.runs = 0
		}
		h.runs++
		h.slowed = t.Capped
		h.runTime += (took - h.runTime) / units.Seconds(min(h.runs, 16))
		if moved(h.announced, h.runTime) {
			h.announced, news = h.runTime, true
		}
	}
	if news {
		m.changed(t.row.Name)
	}
}

func (m *Model) score(took, expected units.Seconds) {
	const memory = 32
	if expected > 0 {
		m.timed = min(m.timed+1, memory)
		m.surprise += (math.Abs(float64(took-expected))/float64(max(took, expected)) - m.surprise) / float64(m.timed)
	}
}

// Surprise returns how wrong expected run times have lately been, as a mean share.
func (m *Model) Surprise() float64 { return m.surprise }

// RunTime returns how long the name's tasks take on a host, or 0 if none has
// finished anywhere.
func (n *Name) RunTime(host Host) units.Seconds {
	return n.timeOn(host, func(h *history) units.Seconds { return h.runTime })
}

// recent is the mean of the last two run times, which predicts a user's next job
// better than a longer record does (Tsafrir, Etsion and Feitelson, 2007).
func (h *history) recent() units.Seconds {
	if h.latest[1] == 0 {
		return h.runTime
	}
	return (h.latest[0] + h.latest[1]) / 2
}

func (n *Name) timeOn(host Host, of func(*history) units.Seconds) units.Seconds {
	if h := n.on(host.Class); h != nil && h.runs > 0 {
		return of(h)
	}
	for _, h := range n.histories {
		if h.runs > 0 {
			return of(h) * units.Seconds(h.host.Speed/host.Speed)
		}
	}
	return 0
}
