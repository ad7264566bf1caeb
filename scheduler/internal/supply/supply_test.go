package supply

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler/internal/alarm"
	"github.com/rheostat-sched/rheostat/units"
)

const hold = 3

func cores(n int) units.Resources { return units.Resources{CPU: units.Milli(n)} }

func connected(inventory bool) (*Book, *Pool) {
	b := New(alarm.NewClock(), hold, inventory)
	b.Connect()
	return b, &Pool{}
}

func (b *Book) at(now units.Seconds) *Book {
	b.clock.Advance(now)
	b.clock.Ring()
	return b
}

func TestEveryOfferIsAnsweredOnceAndInTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	b, _ := connected(false)
	var pools [5]Pool
	open, since := map[*Pool][]Offer{}, map[*Pool]units.Seconds{}
	spend := func(p *Pool, take units.Resources) {
		if got, _ := b.Spend(p, take, r.IntN(2) == 0); !slices.Equal(got, open[p]) {
			t.Fatalf("%v are answered, want %v", got, open[p])
		}
		open[p] = nil
	}
	for id := range uint64(5000) {
		now := b.clock.Now()
		switch p, roll := &pools[r.IntN(len(pools))], r.IntN(8); {
		case roll < 3:
			if len(open[p]) == 0 {
				since[p] = now
			}
			open[p] = append(open[p], Offer{id, cores(1 + r.IntN(4))})
			b.Add(p, open[p][len(open[p])-1], Window{})
		case roll == 3 && p.Held():
			if o := open[p][0]; !b.Rescind(p, o.ID) || b.Rescind(p, o.ID) {
				t.Fatalf("%v is not rescinded exactly once", o)
			}
			open[p] = open[p][1:]
		case roll == 4 && p.Held():
			b.Stage(p, cores(1))
			spend(p, cores(1))
		case roll == 5:
			b.Void(p)
			open[p] = nil
		default:
			for p := range b.at(now + 1).Expired(0) {
				if now+1 < since[p]+hold {
					t.Fatalf("an offer of %v expires at %v", since[p], now+1)
				}
				spend(p, cores(0))
			}
		}
		b.Reconsider(cores(1))
		fresh := slices.Collect(b.Fresh)
		for p, offers := range open {
			var sum units.Resources
			for _, o := range offers {
				sum = sum.Plus(o.Resources)
			}
			if held := len(offers) > 0; p.Free() != sum || p.Held() != held || slices.Contains(fresh, p) != held || held && b.clock.Now() >= since[p]+hold {
				t.Fatalf("at %v, a pool with %v is %+v", b.clock.Now(), offers, *p)
			}
		}
	}
}

func TestARoundGoesInTheOrderOfOffersWhateverHasEnded(t *testing.T) {
	b, first := connected(false)
	second := &Pool{Node: 1}
	if b.Release(second, cores(1)); !b.RoundDue() {
		t.Error("the end of a task calls for no round")
	}
	b.Add(first, Offer{1, cores(1)}, Window{})
	b.Add(second, Offer{2, cores(1)}, Window{})
	if got := slices.Collect(b.Fresh); !slices.Equal(got, []*Pool{first, second}) {
		t.Errorf("of %d pools, node %d comes first", len(got), got[0].Node)
	}
}

func TestArrivalsExtendAHoldOnlySoFar(t *testing.T) {
	b, p := connected(false)
	b.Add(p, Offer{1, cores(4)}, Window{})
	now := units.Seconds(0)
	for now < 99 && len(slices.Collect(b.at(now).Expired(now))) == 0 {
		now++
	}
	if now != longestHold*hold {
		t.Errorf("it expires at %v", now)
	}
}

func TestAnOfferIsKeptForAStagedTaskOnlyIfItHoldsIt(t *testing.T) {
	for staged, expired := range map[int]int{4: 0, 5: 1} {
		b, p := connected(false)
		b.Add(p, Offer{1, cores(4)}, Window{})
		b.Stage(p, cores(staged))
		if got := len(slices.Collect(b.at(hold).Expired(0))); got != expired {
			t.Errorf("with %d staged, %d pools expire", staged, got)
		}
	}
}

func TestARefusedOfferIsRevivedForATaskThatItCouldHold(t *testing.T) {
	for why, c := range map[string]struct {
		wanted  bool
		window  Window
		need    int
		refuse  units.Seconds
		revived bool
	}{
		"it comes back anyway":   {true, Window{}, 4, 0, false},
		"the task fits":          {false, Window{}, 4, longRefusal, true},
		"the task is too large":  {false, Window{}, 5, longRefusal, false},
		"its maintenance passes": {false, Window{10, 60}, 5, 60, false},
	} {
		b, p := connected(false)
		b.Add(p, Offer{1, cores(4)}, c.window)
		_, refuse := b.Spend(p, cores(0), c.wanted)
		b.Reconsider(cores(c.need))
		if revived := b.Revive(true); refuse != c.refuse || revived != c.revived || b.RoundDue() == revived || p.Available() != cores(4) {
			t.Errorf("%s: refused for %v, revived %v, a round due %v, %v available", why, refuse, revived, b.RoundDue(), p.Available())
		}
	}
}

func TestSuppressionWaitsAndRevivesKeepApart(t *testing.T) {
	b, _ := connected(false)
	if b.Suppress(0) || b.clock.Next() != hold || !b.at(hold).Suppress(0) || b.Suppress(0) {
		t.Fatal("offers are not suppressed once, after the hold")
	}
	if b.Reconsider(cores(1)); !b.Revive(true) || !b.Suppress(0) {
		t.Fatal("a task does not lift the suppression")
	}
	if b.Reconsider(cores(1)); b.Revive(true) || !b.at(hold+reviveGap).Revive(true) {
		t.Error("the second revive does not come after the gap")
	}
}

func TestAnInventoryKeepsWhatTasksGiveBack(t *testing.T) {
	b, p := connected(true)
	b.Stock(p, cores(4))
	b.Stage(p, cores(3))
	offers, _ := b.Spend(p, cores(3), false)
	if b.EndRound(); offers != nil || p.Free() != cores(1) || b.RoundDue() || len(slices.Collect(b.at(99).Expired(0))) > 0 || b.Suppress(0) {
		t.Fatalf("after a launch, the pool is %+v", *p)
	}
	if b.Release(p, cores(3)); p.Free() != cores(4) || !b.RoundDue() {
		t.Errorf("after its end, the pool is %+v", *p)
	}
}
