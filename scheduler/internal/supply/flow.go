package supply

import (
	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

// reviveGap is the least time between revives, and reviveWait how long a round
// waits for their offers, so that the policy sees them all at once.
const reviveGap, reviveWait = 0.5, 0.25

// flow is whether the cluster is to send offers.
type flow struct {
	// refused is the most of each resource behind any long filter. epoch moves on
	// whenever the filters are cleared.
	refused                  units.Resources
	epoch                    uint64
	suppressed, reviveWanted bool
	revivedAt                units.Seconds
	// await is set while a round waits for revived offers.
	await, reviveDue, suppressDue alarm.Alarm
}

func (f *flow) clearFilters() {
	f.epoch++
	f.refused, f.suppressed, f.reviveWanted = units.Resources{}, false, false
}

// Reconsider notes that a task that needs at least so much may now fit where none
// did: the next round looks at every pool, and at offers that were refused.
func (b *Book) Reconsider(need units.Resources) {
	b.allFresh = true
	if b.connected && (b.suppressed || b.refused != units.Resources{} && b.refused.Holds(need)) {
		b.reviveWanted = true
	}
}

// Revive reports whether to ask for refused offers again now. busy is whether any
// task could use them.
func (b *Book) Revive(busy bool) bool {
	if b.reviveWanted = b.reviveWanted && busy; !b.reviveWanted {
		return false
	}
	now := b.clock.Now()
	if due := b.revivedAt + reviveGap; now < due {
		b.clock.Set(&b.reviveDue, due)
		b.clock.Set(&b.await, due+reviveWait)
		return false
	}
	b.clearFilters()
	b.revivedAt = now
	b.clock.Set(&b.await, now+reviveWait)
	return true
}

// Suppress reports whether to stop offers now, given since when nothing has waited,
// which is [units.Never] if something does.
func (b *Book) Suppress(idleSince units.Seconds) bool {
	if !b.connected || b.suppressed || b.inventory || idleSince == units.Never {
		b.suppressDue.Clear()
		return false
	}
	due := idleSince + b.hold
	if b.suppressed = b.clock.Now() >= due; !b.suppressed {
		b.clock.Set(&b.suppressDue, due)
	}
	return b.suppressed
}

func (b *Book) freshen(p *Pool) {
	if !p.fresh {
		p.fresh, b.fresh = true, append(b.fresh, p)
	}
}

// Awaiting reports whether revived offers are on their way.
func (b *Book) Awaiting() bool { return b.await.Pending() }

// RoundDue reports whether anything has changed since the last round, and no revived
// offers are on their way.
func (b *Book) RoundDue() bool {
	return (b.allFresh || b.released || len(b.fresh) > 0) && !b.Awaiting()
}

// Fresh yields the pools that are held and worth a look in this round.
func (b *Book) Fresh(yield func(*Pool) bool) {
	if b.allFresh {
		for p := b.oldest; p != nil && yield(p); p = p.newer {
			continue
		}
		return
	}
	for _, p := range b.fresh {
		if p.held && !yield(p) {
			return
		}
	}
}

// EndRound notes that the policy has seen all there is.
func (b *Book) EndRound() {
	for _, p := range b.fresh {
		p.fresh = false
	}
	b.fresh, b.allFresh, b.released = b.fresh[:0], false, false
}
