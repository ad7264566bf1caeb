package allocator

import (
	"errors"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func res(cpu, ram, watts float64) scheduler.Resources {
	return scheduler.Resources{CPU: units.ToMilli(cpu), RAM: units.ToMilli(ram), Watts: units.ToMilli(watts)}
}

func plain(r scheduler.Resources) Amount { return Amount{Unreserved: r} }

var node, task = res(8, 16384, 200), res(1, 128, 50)

// story is an allocator with a clock that jumps from round to round.
type story struct {
	*testing.T
	*Allocator
	now units.Seconds
}

// begin adds agents and framework 0, in the role "energy", at 0.5 s.
func begin(t *testing.T, config Config, agents int) *story {
	s := &story{t, New(config), 0.5}
	for range agents {
		s.AddAgent("host", node)
	}
	s.AddFramework(Framework{Role: "energy"})
	return s
}

// round runs the next round, which must be due at a time.
func (s *story) round(at units.Seconds) Round {
	s.Helper()
	if next := s.Next(s.now); next != at {
		s.Fatalf("the next round is at %v, want %v", next, at)
	}
	s.now = at
	return s.Allocate(at)
}

// offer expects the next round to make one offer.
func (s *story) offer(at units.Seconds, want scheduler.Resources) Offer {
	s.Helper()
	offers := s.round(at).Offers
	if len(offers) != 1 || offers[0].Sum() != want {
		s.Fatalf("offered %+v, want %+v", offers, want)
	}
	return offers[0]
}

func (s *story) quiet() {
	s.Helper()
	if next := s.Next(s.now); next != units.Never {
		s.Fatalf("a round is due at %v, want none", next)
	}
}

func ids(offers ...Offer) (ids []scheduler.OfferID) {
	for _, o := range offers {
		ids = append(ids, o.ID)
	}
	return ids
}

func (s *story) decline(refuse units.Seconds, offers ...Offer) {
	s.Decline(s.now, ids(offers...), refuse)
}

func (s *story) accept(o Offer, use scheduler.Resources, refuse units.Seconds) {
	s.Helper()
	s.expect(s.Accept(s.now, ids(o), o.Take(use), refuse), nil)
}

func (s *story) expect(got, want error) {
	s.Helper()
	if !errors.Is(got, want) {
		s.Fatalf("error %v, want %v", got, want)
	}
}

func TestRefusalsEndOnATick(t *testing.T) {
	s := begin(t, Config{}, 1)
	o := s.offer(0.5, node)
	s.quiet()
	for _, c := range []struct{ refuse, back units.Seconds }{{0, 1}, {0, 2}, {5, 8}, {2.5, 11}, {0.001, 13}, {units.Never, 14 + 365*86400}} {
		s.decline(c.refuse, o)
		o = s.offer(c.back, node)
	}
}

func TestFilterHidesOnlyWhatWasRefused(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.accept(s.offer(0.5, node), task, 3600)
	if next := s.Next(s.now); next != 3601 {
		t.Fatalf("the leftover comes back at %v", next)
	}
	s.now = 7.2
	s.Release(0, 0, plain(task))
	s.accept(s.offer(8, node), task, 0)

	s.Revive(0)
	leftover := s.offer(8, node.Minus(task))
	s.Release(0, 0, plain(task))
	s.decline(3600, leftover, s.offer(9, task))
	s.offer(10, node)
}

func TestSuppressAndRevive(t *testing.T) {
	s := begin(t, Config{}, 1)
	o := s.offer(0.5, node)
	s.Suppress(0)
	s.accept(o, task, 3600)
	s.Release(0, 0, plain(task))
	s.quiet()
	s.now = 4.25
	s.Revive(0)
	s.offer(4.25, node)
}

func TestWattsAloneAreNotOffered(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.accept(s.offer(0.5, node), res(7.995, 16368, 50), 0)
	s.quiet()

	s = begin(t, Config{MinAllocatable: []scheduler.Resources{res(0, 0, 1)}}, 1)
	s.accept(s.offer(0.5, node), res(8, 16384, 50), 0)
	s.offer(1, res(0, 0, 150))
}

func TestBadAcceptSpendsTheOffersWithoutAFilter(t *testing.T) {
	s := begin(t, Config{}, 2)
	offers := s.round(0.5).Offers
	stale := offers[0]
	s.expect(s.Accept(s.now, ids(offers...), plain(task), 3600), errInvalidOffers)
	offers = s.round(1).Offers
	s.expect(s.Accept(s.now, ids(stale), plain(task), 3600), errInvalidOffers)
	s.expect(s.Accept(s.now, ids(offers[0], offers[0]), plain(task), 3600), errInvalidOffers)
	s.expect(s.Accept(s.now, ids(offers[1]), plain(res(1, 1, 200.001)), 3600), errNotFree)
	if offers = s.round(2).Offers; len(offers) != 2 || offers[0].Sum() != node || offers[1].Sum() != node {
		t.Errorf("offered %+v", offers)
	}
}

func TestTotalBelowUse(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.accept(s.offer(0.5, node), res(1, 128, 120), 0)
	s.SetTotal(0, res(8, 16384, 100))
	s.offer(1, res(7, 16256, 0))
	s.Release(0, 0, plain(res(1, 128, 120)))
	s.offer(2, res(1, 128, 100))
}

func TestFairness(t *testing.T) {
	for name, c := range map[string]struct {
		excludes []string
		weight   float64
		role     string
		want     FrameworkID
	}{
		"watts count":     {nil, 1, "other", 1},
		"watts excluded":  {[]string{"watts"}, 1, "other", 0},
		"weighted":        {nil, 2.5, "other", 0},
		"within one role": {nil, 2.5, "energy", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin(t, Config{FairnessExcludes: c.excludes}, 1)
			s.SetWeight("energy", c.weight)
			s.Take(0, 0, plain(res(0.5, 64, 150)))
			s.Take(s.AddFramework(Framework{Role: c.role}), 0, plain(res(3, 64, 10)))
			o := s.offer(0.5, res(4.5, 16256, 40))
			if o.Framework != c.want {
				t.Errorf("framework %d is served first", o.Framework)
			}
			if s.decline(60, o); s.offer(1, o.Sum()).Framework == c.want {
				t.Error("what one refuses does not go to the other")
			}
		})
	}
}

func TestAgentOrder(t *testing.T) {
	order := func(seed int64, frameworks int) (agents []AgentID, first int) {
		s := begin(t, Config{Seed: seed}, 50)
		for range frameworks - 1 {
			s.AddFramework(Framework{})
		}
		offers := s.round(0.5).Offers
		slices.Reverse(offers)
		s.decline(0, offers...)
		for _, o := range s.round(1).Offers {
			if agents = append(agents, o.Agent); o.Framework == 0 {
				first++
			}
		}
		return agents, first
	}
	alone, _ := order(1, 1)
	one, share := order(1, 2)
	same, _ := order(1, 2)
	other, _ := order(2, 2)
	if !slices.IsSorted(alone) || !slices.Equal(one, same) || slices.Equal(one, other) || share != 25 {
		t.Errorf("alone %v; in competition %v, again %v, with another seed %v; share %d of 50", alone, one, same, other, share)
	}
}

func TestQuotaChopsOffers(t *testing.T) {
	s := begin(t, Config{}, 2)
	kept := s.round(0.5).Offers[1]
	limits := NoLimits()
	limits.Watts = 250_000
	if rescinded := s.SetQuota("energy", limits); len(rescinded) != 1 {
		t.Fatalf("rescinded %+v", rescinded)
	}
	s.decline(3600, s.offer(1, res(8, 16384, 50)))
	// Watts freed on one agent get another past its filter.
	s.DeactivateAgent(kept.Agent)
	s.offer(2, node)
}

func TestReservations(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.expect(s.Reserve(0, "hold", res(0, 0, 201)), errNotFree)
	s.expect(s.Reserve(0, "hold", res(0, 0, 60)), nil)
	s.expect(s.Reserve(0, "energy", res(2, 0, 40)), nil)
	s.UpdateFramework(0, Framework{Role: "energy/batch"})
	o := s.offer(0.5, res(8, 16384, 140))
	if took := o.Take(task); took.Reserved != res(1, 0, 40) || took.Unreserved != res(0, 128, 10) || took.ReservedFor != "energy" {
		t.Errorf("a task takes %+v", took)
	}
	s.expect(s.Unreserve(0, "energy", res(1, 0, 0)), errNotFree)
	s.accept(o, task, 0)
	s.RemoveFramework(0)
	s.AddFramework(Framework{Role: "energyplus"})
	s.decline(3600, s.offer(0.5, res(6, 16384, 100)))
	s.expect(s.Unreserve(0, "energy", res(2, 0, 40)), nil)
	s.offer(1, res(8, 16384, 140))
}

func TestAgentsKeptFromAFramework(t *testing.T) {
	s := begin(t, Config{}, 0)
	gpus := node.Plus(scheduler.Resources{GPUs: 2000})
	s.AddAgent("gpu", gpus)
	s.quiet()
	s.SetWhitelist([]string{"other"})
	s.UpdateFramework(0, Framework{Role: "energy", GPUs: true})
	s.quiet()
	s.SetWhitelist(nil)
	o := s.offer(0.5, gpus)
	if rescinded := s.DeactivateAgent(0); !slices.Equal(rescinded, []Offer{o}) {
		t.Errorf("rescinded %+v", rescinded)
	}
	s.quiet()
	s.ActivateAgent(0)
	s.accept(s.offer(1, gpus), task, 0)
	s.RemoveAgent(0)
	s.Release(0, 0, plain(task))
	s.quiet()
}

func TestResubscribingClearsFiltersAndKeepsTasks(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.accept(s.offer(0.5, node), task, 3600)
	s.DeactivateFramework(0)
	s.quiet()
	s.ActivateFramework(0)
	s.offer(0.5, node.Minus(task))
}

func TestOfferTimeout(t *testing.T) {
	s := begin(t, Config{OfferTimeout: 3}, 1)
	o := s.offer(0.5, node)
	if expired := s.round(3.5).Expired; !slices.Equal(expired, []Offer{o}) {
		t.Errorf("expired %+v", expired)
	}
	if _, valid := s.Offer(o.ID); valid {
		t.Error("the offer is still valid")
	}
}

func TestInverseOffersRepeatWhileTasksRun(t *testing.T) {
	s := begin(t, Config{}, 1)
	s.accept(s.offer(0.5, node), node, 0)
	window := Window{Start: 100, End: 200}
	s.SetMaintenance(0, &window)
	for _, at := range []units.Seconds{0.5, 3} {
		if got := s.round(at).Inverse; !slices.Equal(got, []InverseOffer{{Window: window}}) || s.Maintenance(0) != window {
			t.Fatalf("inverse offers %+v", got)
		}
		s.quiet()
		s.AnswerInverse(s.now, 0, 0, 2)
	}
	s.Suppress(0)
	s.Release(0, 0, plain(node))
	s.quiet()
}

func TestRoundsKeepMovingACenturyOn(t *testing.T) {
	for _, start := range []units.Seconds{1 << 28, 100 * 365 * 86400} {
		s := begin(t, Config{Interval: 0.001}, 1)
		for s.now = start; s.now < start+5; {
			s.now = s.Next(s.now)
			offers := s.Allocate(s.now).Offers
			if len(offers) != 1 {
				t.Fatalf("the round at %f s, for which the refusal has run out, offers %+v", float64(s.now), offers)
			}
			s.Decline(s.now, []scheduler.OfferID{offers[0].ID}, 0.002)
		}
	}
}
