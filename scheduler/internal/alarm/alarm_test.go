package alarm

import (
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

func TestAlarmsRingOnceInOrder(t *testing.T) {
	for why, c := range map[string]struct {
		// set is given a, b and c, which are set for 1, 2 and 2. The clock then rings at 2.
		set  func(k *Clock, a, b, c *Alarm)
		rung string
		next units.Seconds
	}{
		"by time, then as set":     {func(*Clock, *Alarm, *Alarm, *Alarm) {}, "abc", units.Never},
		"moved":                    {func(k *Clock, a, _, _ *Alarm) { k.Set(a, 2) }, "bca", units.Never},
		"set for the same time":    {func(k *Clock, _, b, _ *Alarm) { k.Set(b, 2) }, "abc", units.Never},
		"put off":                  {func(k *Clock, a, _, _ *Alarm) { k.Set(a, 5) }, "bc", 5},
		"only ever brought closer": {func(k *Clock, a, _, c *Alarm) { k.SetBy(a, 5); k.SetBy(c, 0) }, "cab", units.Never},
		"cleared":                  {func(k *Clock, a, b, _ *Alarm) { k.Set(a, units.Never); b.Clear(); b.Clear() }, "c", units.Never},
		"changed by another":       {func(k *Clock, a, b, c *Alarm) { a.Ring = func() { b.Clear(); k.Set(c, 1); k.Set(a, 3) } }, "c", 3},
		"without a function":       {func(_ *Clock, a, _, _ *Alarm) { a.Ring = nil }, "bc", units.Never},
	} {
		k, rung := NewClock(), ""
		var alarms [3]Alarm
		for i := range alarms {
			alarms[i].Ring = func() { rung += "abc"[i : i+1] }
			k.Set(&alarms[i], units.Seconds(min(i+1, 2)))
		}
		c.set(k, &alarms[0], &alarms[1], &alarms[2])
		k.Advance(2)
		if k.Advance(1); k.Next() != 2 || rung != "" {
			t.Errorf("%s: before the ring, %q have gone off and the next is at %v", why, rung, k.Next())
		}
		k.Ring()
		if k.Ring(); rung != c.rung || k.Next() != c.next {
			t.Errorf("%s: got %q and then %v, want %q and %v", why, rung, k.Next(), c.rung, c.next)
		}
	}
}
