package allocator

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

var (
	testNode = scheduler.Resources{CPU: 8000, RAM: 16_384_000, Watts: 200_000}
	testTask = scheduler.Resources{CPU: 1000, RAM: 128_000, Watts: 30_000}
)

// scanAll makes the next round look at every agent, as Mesos does.
func (a *Allocator) scanAll() {
	for _, ag := range a.agents {
		if ag.active && ag.listed {
			a.calendar.file(ag.id, soonest)
		}
	}
}

// churn does random things to an allocator, and remembers what it was given.
type churn struct {
	*Allocator
	*rand.Rand
	now          units.Seconds
	offered, got []Offer
}

var testRoles = []string{"a", "a/b", "c"}

func takeAny(r *rand.Rand, offers *[]Offer) (o Offer, ok bool) {
	if len(*offers) == 0 {
		return o, false
	}
	i := r.IntN(len(*offers))
	o = (*offers)[i]
	*offers = slices.Delete(*offers, i, i+1)
	return o, true
}

func (c *churn) step() {
	ag, f := AgentID(c.IntN(len(c.agents))), FrameworkID(c.IntN(len(c.frameworks)))
	role, refuse := testRoles[c.IntN(len(testRoles))], []units.Seconds{0, 2, 7, 3600}[c.IntN(4)]
	limits := NoLimits()
	limits.Watts = units.Milli(c.IntN(600_000))
	rare := []func(){
		func() { c.AddAgent("", testNode) },
		func() { c.RemoveAgent(ag) },
		func() { c.DeactivateAgent(ag) },
		func() { c.ActivateAgent(ag) },
		func() { c.SetTotal(ag, testNode.Plus(testTask)) },
		func() { c.AddFramework(Framework{Role: role}) },
		func() { c.UpdateFramework(f, Framework{Role: role}) },
		func() { c.RemoveFramework(f) },
		func() { c.DeactivateFramework(f) },
		func() { c.ActivateFramework(f) },
		func() { c.Suppress(f) },
		func() { c.Revive(f) },
		func() { c.SetQuota(role, limits) },
		func() { _ = c.Reserve(ag, role, testTask) },
		func() { _ = c.Unreserve(ag, role, testTask) },
		func() { c.SetMaintenance(ag, &Window{}) },
		func() { c.AnswerInverse(c.now, f, ag, refuse) },
	}
	switch c.IntN(5) {
	case 0:
		rare[c.IntN(len(rare))]()
	case 1:
		if o, ok := takeAny(c.Rand, &c.got); ok {
			c.Release(o.Framework, o.Agent, o.Amount)
		}
	case 2:
		if o, ok := takeAny(c.Rand, &c.offered); ok {
			c.Decline(c.now, []scheduler.OfferID{o.ID}, refuse)
		}
	default:
		o, _ := takeAny(c.Rand, &c.offered)
		if o.Amount = o.Take(testTask); c.Accept(c.now, []scheduler.OfferID{o.ID}, o.Amount, refuse) == nil {
			c.got = append(c.got, o)
		}
	}
}

func (c *churn) checkNothingOvercommitted(t *testing.T) {
	out := make([]scheduler.Resources, len(c.agents))
	for _, o := range slices.Concat(c.got, c.offers.all()) {
		if !c.frameworks[o.Framework].removed && !c.agents[o.Agent].removed {
			out[o.Agent] = out[o.Agent].Plus(o.Sum())
		}
	}
	for i, ag := range c.agents {
		if !ag.total.Holds(out[i]) {
			t.Fatalf("agent %d has %+v and has given out %+v", i, ag.total, out[i])
		}
	}
}

// A scan of every agent, at every tick, finds nothing that the calendar missed.
func TestSkippingMissesNothing(t *testing.T) {
	offers := 0
	for seed := range uint64(200) {
		c := &churn{Allocator: New(Config{Seed: int64(seed)}), Rand: rand.New(rand.NewPCG(seed, 0))}
		for i := range 6 {
			c.AddAgent("", testNode)
			c.AddFramework(Framework{Role: testRoles[i%3]})
			if i > int(seed%3) {
				c.RemoveFramework(FrameworkID(i))
			}
		}
		for c.now = 1; c.now < 150; c.now++ {
			for range c.IntN(6) {
				c.step()
			}
			// An offer of one reservation leaves the next for a further round.
			for due := c.Next(c.now) == c.now; due; due = c.calendar.first() <= c.tick {
				round := c.Allocate(c.now)
				c.offered, offers = append(c.offered, round.Offers...), offers+len(round.Offers)
			}
			c.scanAll()
			if missed := c.Allocate(c.now); len(missed.Offers)+len(missed.Inverse) > 0 {
				t.Fatalf("seed %d, at %v: missed %+v", seed, c.now, missed)
			}
			c.checkNothingOvercommitted(t)
		}
	}
	if offers < 10_000 {
		t.Errorf("only %d offers were made", offers)
	}
}

func cluster(agents int) *Allocator {
	a := New(Config{})
	for range agents {
		a.AddAgent("", testNode)
	}
	a.AddFramework(Framework{})
	return a
}

// declineAll runs the next round and refuses its offers.
func (a *Allocator) declineAll(now *units.Seconds, refuse units.Seconds) int {
	*now = a.Next(*now)
	offers := a.Allocate(*now).Offers
	for i := range offers {
		a.Decline(*now, []scheduler.OfferID{offers[i].ID}, refuse)
	}
	return len(offers)
}

func TestCycleAllocatesNothing(t *testing.T) {
	a, now := cluster(100), units.Seconds(0)
	a.declineAll(&now, 5)
	if allocs := testing.AllocsPerRun(20, func() { a.declineAll(&now, 5) }); allocs > 0 {
		t.Errorf("%v allocations in a round", allocs)
	}
}

// BenchmarkCycle offers and declines one of 10,000 agents.
func BenchmarkCycle(b *testing.B) {
	a, now := cluster(10_000), units.Seconds(0)
	b.ReportAllocs()
	b.ResetTimer()
	for cycles := 0; cycles < b.N; {
		cycles += a.declineAll(&now, 5)
	}
}

// BenchmarkRound is a round in which one task of 10,000 has ended and is replaced.
func BenchmarkRound(b *testing.B) {
	for _, name := range []string{"calendar", "scan"} {
		b.Run(name, func(b *testing.B) {
			a, now, used := cluster(10_000), units.Seconds(0), Amount{Unreserved: testTask}
			for i := 0; b.Loop(); i++ {
				if name == "scan" {
					a.scanAll()
				}
				now = a.Next(now)
				for _, o := range a.Allocate(now).Offers {
					if err := a.Accept(now, []scheduler.OfferID{o.ID}, used, units.Never); err != nil {
						b.Fatal(err)
					}
				}
				a.Release(0, AgentID(i%10_000), used)
			}
		})
	}
}
