package power

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

// busy returns a ledger whose nodes each run a load under a confirmed cap of 150 W, which is all that the budget allows.
func busy(t *testing.T, nodes int) (*rig, *Budget) {
	r, b := newRig(proactive, nodes, Step{Watts: units.Watts(150 * nodes)})
	for _, n := range r.nodes {
		l := load(200)
		r.Admit(n, l, 1, 0)
		r.Propose(n, Level{Watts: 150}, "")
		if r.Start([]*Load{l}) {
			t.Fatal("a load starts before its cap is confirmed")
		}
		if r.answer(n, ""); !r.Start([]*Load{l}) {
			t.Fatal("a load does not start under its cap")
		}
	}
	return r, b
}

func TestARaiseWaitsForTheCutThatPaysForIt(t *testing.T) {
	for err, want := range map[string]units.Watts{"": 200, "refused": 150} {
		r, _ := busy(t, 2)
		giver, taker := r.nodes[0], r.nodes[1]
		r.Propose(giver, Level{Watts: 100}, "")
		if r.Propose(taker, Level{Watts: 200}, ""); len(r.sent[taker]) > 0 || !r.sent[giver][0].Cut {
			t.Fatalf("before any answer, the orders are %v", r.sent)
		}
		r.answer(giver, err)
		if r.Propose(taker, Level{Watts: 200}, ""); taker.Cap.Asked.Watts != want {
			t.Errorf("after the answer %q, the cap is %v, want %v", err, taker.Cap.Asked.Watts, want)
		}
	}
}

// An order takes effect at any time before its answer, and one that fails may or may not have.
func TestTheCapsInForceNeverAddUpToMoreThanTheBudget(t *testing.T) {
	random, raises := rand.New(rand.NewPCG(1, 1)), 0
	r, b := busy(t, 4)
	inForce := []units.Watts{150, 150, 150, 150}
	for step := range 20_000 {
		switch n, roll := r.nodes[random.IntN(4)], random.IntN(12); {
		case roll < 4:
			r.Propose(n, Level{Watts: units.Watts(random.IntN(260))}, "")
		case roll < 10 && len(r.sent[n]) > 0:
			if watts := r.sent[n][0].Watts; roll != 4 {
				if watts > inForce[n.Index] {
					raises++
				}
				inForce[n.Index] = watts
			}
			r.answer(n, map[int]string{4: "refused", 5: "timed out"}[roll])
		case roll == 10:
			r.pass(0.5)
			r.Govern(func() {})
		}
		var sum units.Watts
		for _, n := range r.nodes {
			most := inForce[n.Index]
			for _, o := range append(r.sent[n], Order{Level: Level{Watts: most}}) {
				if most = max(most, o.Watts); o.Watts == 0 {
					most = n.Max
				}
			}
			sum += most
		}
		if sum > b.Watts() {
			t.Fatalf("step %d: caps %v and orders %v allow %v", step, inForce, r.sent, sum)
		}
	}
	if raises < 500 {
		t.Errorf("only %d caps were raised", raises)
	}
}

func TestACapIsClampedToWhatTheNodeTakes(t *testing.T) {
	for proposed, want := range map[units.Watts]units.Watts{-5: 100, 1: 100, 150.2: 150.125, 900: 250, units.Watts(math.Inf(1)): 250, units.Watts(math.NaN()): 0} {
		r, _ := newRig(proactive, 1)
		if r.Propose(r.nodes[0], Level{Watts: proposed}, ""); r.nodes[0].Cap.Asked.Watts != want {
			t.Errorf("%v is ordered as %v, want %v", proposed, r.nodes[0].Cap.Asked.Watts, want)
		}
	}
}

func TestWhatABusyNodeCountsFor(t *testing.T) {
	for why, c := range map[string]struct {
		happen       func(*rig, *Node)
		floor, fixed units.Watts
	}{
		"its cap can be moved":  {func(*rig, *Node) {}, 100, 0},
		"it is silent":          {(*rig).Silence, 150, 150},
		"it overdraws its cap":  {func(r *rig, n *Node) { r.read(n, 170) }, 120, 20},
		"it is slow to confirm": {func(r *rig, n *Node) { r.Propose(n, Level{Watts: 110}, ""); r.pass(capPatience) }, 150, 150},
		"its cap has gone":      {func(r *rig, n *Node) { r.Read(n, Reading{Start: 1, Watts: 90}, func(bool) {}) }, 250, 250},
	} {
		r, b := busy(t, 1)
		if c.happen(r, r.nodes[0]); b.Floor() != c.floor || b.Fixed() != c.fixed {
			t.Errorf("%s: the floor is %v with %v fixed, want %v with %v", why, b.Floor(), b.Fixed(), c.floor, c.fixed)
		}
	}
}

func TestCapsAreReleasedWhenNothingCallsForThem(t *testing.T) {
	for why, end := range map[string]func(*rig){
		"the run ends":         (*rig).Release,
		"the budget is lifted": func(r *rig) { r.limit("", nil) },
		"the capper goes":      func(r *rig) { r.SetCapping(Capping{}) },
	} {
		r, _ := busy(t, 1)
		n := r.nodes[0]
		end(r)
		r.Govern(func() {})
		r.answer(n, "refused")
		r.pass(capRetry)
		if r.Govern(func() {}); len(r.sent[n]) != 1 || r.sent[n][0].Level != (Level{}) {
			t.Errorf("%s, and a release fails: the next orders are %v", why, r.sent[n])
		}
	}
}

func TestASleepingNodesWattsGoToTheOthersUntilItBoots(t *testing.T) {
	r, b := busy(t, 2)
	sleeper, worker := r.nodes[0], r.nodes[1]
	r.Remove(sleeper.loads[0], 0, false)
	r.SetOff(sleeper, &Off{Watts: 10, Boot: 120})
	r.read(sleeper, 200)
	r.Propose(sleeper, Level{Watts: 200}, "")
	if sent := r.sent[sleeper]; len(sent) != 1 || sent[0].Level != (Level{}) || b.Floor() != 110 {
		t.Fatalf("asleep, it is sent %v and the floor is %v; want only a release, and 110 W", sent, b.Floor())
	}
	if r.setCap(worker, 250); worker.Cap.Ceiling() != 250 || !r.MayWake(sleeper) || sleeper.MayDraw(120) {
		t.Fatalf("the other has %v, want 250 W, and a boot that waits for a cut", worker.Cap.Ceiling())
	}
	r.SetOff(sleeper, &Off{Watts: 10, Boot: 120, Waking: true})
	if r.setCap(worker, 180); b.Floor() != 220 || !sleeper.MayDraw(120) {
		t.Fatalf("the floor is %v, want 220 W and room to boot", b.Floor())
	}
	if r.SetOff(sleeper, nil); len(r.sent[sleeper]) != 2 || b.Floor() != 150 {
		t.Errorf("awake, it is sent %v and the floor is %v; want the release again, and 150 W", r.sent[sleeper], b.Floor())
	}
}

func TestANodeStaysAsleepIfItsBootDoesNotFit(t *testing.T) {
	for watts, want := range map[units.Watts]bool{169: false, 170: true} {
		r, _ := newRig(Capping{}, 2, Step{Watts: watts})
		n := r.nodes[0]
		r.SetOff(n, &Off{Watts: 10, Boot: 120})
		if fits := r.Check(n, demand(20, 1), nil) == Fits; r.MayWake(n) != want || fits != want {
			t.Errorf("under %v it may wake: %v, and a task fits: %v", watts, r.MayWake(n), fits)
		}
	}
}
