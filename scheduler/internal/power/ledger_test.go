package power

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// tally is the oracle: a budget's account by a walk over all nodes, with nothing carried over.
func tally(g *Ledger, b *Budget) (total sums, r risk, byPriority map[int]micro) {
	byPriority, r.debt, r.debtAt = map[int]micro{}, b.debt, b.debtAt
	gaps, kept := map[*cohort]centi{}, !g.capping.Reactive && (b.watts > 0 || len(b.schedule) > 0)
	for _, n := range g.nodes {
		if !kept || n.Gone || !n.matches(b.Where) {
			continue
		}
		e := g.weigh(n)
		if total.add(&e.sums, 1); e.prioritised > 0 {
			byPriority[e.priority] += e.prioritised
		}
		for _, l := range n.loads {
			if level := toCenti(l.Level()); l.launched && g.exposed(n) {
				r.levelSquares += level * level
				gaps[l.cohort] += toCenti(max(l.top()-l.Level(), 0))
			}
		}
	}
	for _, gap := range gaps {
		r.gaps, r.gapSquares = r.gaps+gap, r.gapSquares+gap*gap
	}
	return total, r, byPriority
}

// world does to a ledger, at random, all that a core may.
type world struct {
	*rig
	*rand.Rand
	model estimate.Model
	loads []*Load
}

var cappings = []Capping{{}, proactive, {Proactive: true, ByPriority: true}, {Proactive: true, Always: true}, {Reactive: true, Always: true}}

func newWorld(seed uint64) *world {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 1))}
	w.rig, _ = newRig(cappings[seed%4], 6, Step{Watts: 900})
	w.MaxSlowdown, w.Governs = float64(seed%3)*0.6, seed%5 == 0
	w.limit("rack", map[string]string{"rack": "1"}, Step{Watts: 450})
	return w
}

func (w *world) watts(most units.Watts) units.Watts { return most * units.Watts(w.Float64()) }
func (w *world) oneIn(n int) bool                   { return w.IntN(n) == 0 }

func (w *world) newLoad() *Load {
	row := w.model.Row(&workload.Task{Name: string(rune('a' + w.IntN(3))), CPU: 1, Inst: 1})
	l := load(float32(w.watts(80)))
	l.Name, l.Trace, l.Priority, l.Length = row.Name, row.Trace(estimate.Host{PerCore: 25}), w.IntN(3), 200
	l.Figure.Top, l.Figure.Phased, l.Figure.LeastShare = l.Figure.Top*1.5, w.oneIn(2), float32(estimate.CubeShare(w.MaxSlowdown))
	w.loads = append(w.loads, l)
	return l
}

func (w *world) step() {
	n, now := w.nodes[w.IntN(len(w.nodes))], w.clock.Now()
	staged := slices.DeleteFunc(slices.Clone(w.loads), func(l *Load) bool { return l.launched })
	switch roll, rare := w.IntN(40), w.IntN(8); {
	case roll < 4:
		w.Admit(n, w.newLoad(), 1, 0)
	case roll < 5 && n.Awake():
		w.Adopt(n, w.newLoad())
	case roll < 9:
		w.Start(slices.DeleteFunc(staged, func(l *Load) bool { return !l.node.Awake() || w.oneIn(2) }))
	case roll < 13 && len(w.loads) > 0:
		i := w.IntN(len(w.loads))
		w.Remove(w.loads[i], now, w.oneIn(5))
		w.loads = slices.Delete(w.loads, i, i+1)
	case roll < 14 && len(w.loads) > 0:
		w.Prove(w.loads[w.IntN(len(w.loads))])
	case roll < 21:
		w.sample(n)
	case roll < 25:
		w.Propose(n, Level{Watts: w.watts(300) * units.Watts(w.IntN(2))}, "")
	case roll < 30:
		w.answer(n, []string{"", "", "", "refused"}[w.IntN(4)])
	case roll < 34:
		w.pass(units.Seconds(w.ExpFloat64() * 4))
	case roll < 36:
		w.Govern(func() {})
	case roll < 37 && !slices.ContainsFunc(n.loads, func(l *Load) bool { return l.launched }):
		w.SetOff(n, []*Off{nil, nil, {Watts: 5, Boot: 120, Waking: w.oneIn(2)}}[w.IntN(3)])
	case roll < 38:
		d := n.Description
		d.Down, d.Gone, d.CanCap, d.Idle = w.oneIn(4), w.oneIn(8), !w.oneIn(4), 40+w.watts(20)
		d.Attributes = map[string]string{"rack": fmt.Sprint(w.IntN(2))}
		w.Describe(n, d)
	case w.Governs && rare < 2:
		w.SetOpen(n, w.oneIn(2))
	case rare < 4:
		w.Silence(n)
	case rare < 6:
		some := func() units.Watts { return units.Watts(400 * w.IntN(4)) }
		w.limit(w.budgets[w.IntN(2)].Name, nil, Step{now + units.Seconds(w.IntN(2)), some()}, Step{now + 9, some()})
	case rare < 7:
		w.SetCapping(cappings[w.IntN(len(cappings))])
	default:
		w.Resume(w.Seq())
	}
}

func (w *world) sample(n *Node) {
	now, ours := w.clock.Now(), w.watts(200)
	r := Reading{Start: now - 1, Watts: n.Idle + ours, Other: w.watts(5), Cap: n.Cap.confirmed.Watts * units.Watts(min(w.IntN(9), 1))}
	w.Read(n, r, func(capped bool) {
		var traces []*estimate.Trace
		for _, l := range n.loads {
			if l.launched {
				traces = append(traces, &l.Trace)
			}
		}
		w.model.Observe(traces, ours, 0, r.Start, now, capped)
	})
}

func TestEveryBudgetAgreesWithAFullTally(t *testing.T) {
	var risky, prioritised int
	for seed := range uint64(60) {
		w := newWorld(seed)
		for step := range 1000 {
			w.step()
			for _, b := range w.budgets {
				total, r, byPriority := tally(w.Ledger, b)
				if b.sums != total || b.risk != r || !maps.Equal(b.byPriority, byPriority) {
					t.Fatalf("seed %d, step %d: %s has\n%+v %+v %v, and a tally\n%+v %+v %v", seed, step, b, b.sums, b.risk, b.byPriority, total, r, byPriority)
				}
				risky, prioritised = risky+int(min(r.gaps, 1)), prioritised+min(len(byPriority), 1)
			}
		}
		for _, l := range w.loads {
			w.Remove(l, 0, false)
		}
		if len(w.cohorts) > 0 {
			t.Fatalf("seed %d: %d cohorts outlive their loads", seed, len(w.cohorts))
		}
	}
	if risky < 1000 || prioritised < 1000 {
		t.Errorf("only %d tallies had any risk, and %d watts by priority", risky, prioritised)
	}
}

func (w *world) state() string {
	var text strings.Builder
	fmt.Fprint(&text, *w.Ledger, w.clock.Next())
	for _, n := range w.nodes {
		fmt.Fprint(&text, *n)
	}
	for _, b := range w.budgets {
		fmt.Fprint(&text, *b)
	}
	for _, l := range w.loads {
		fmt.Fprint(&text, *l)
	}
	return text.String()
}

func TestQueriesChangeNothingAndTheIndexHidesNoFit(t *testing.T) {
	for seed := range uint64(240) {
		w := newWorld(seed)
		for range 150 {
			w.step()
		}
		l := w.newLoad()
		w.loads = w.loads[:len(w.loads)-1]
		before, f, options := w.state(), &l.Figure, estimate.Options{Budgeted: true, MaxSlowdown: w.MaxSlowdown}
		for _, n := range w.nodes {
			d := Demand{Figure: f, Name: l.Name, Priority: l.Priority, Length: l.Length}
			if most := w.MostReserve(n); w.Check(n, d, nil) == Fits && units.Watts(options.Indexed(f)) > most {
				t.Errorf("seed %d: %+v fits node %s, but the index stops at %v", seed, *f, n.Name, most)
			}
			_ = []any{w.Barred(n, d, nil), w.Beyond(n, f, nil), w.Outranked(n, 0), w.Squeeze(n, 9), n.Account(), n.MayDraw(99), n.Awake() || w.MayWake(n)}
			for _, b := range n.budgets {
				w.LaterCost(b, n, f)
			}
		}
		for _, b := range w.budgets {
			b.Shortfall()
			_ = []any{b.Fixed(), b.KeptFrom(0), b.RoomUntil(units.Never), maps.Collect(b.Rooms())}
		}
		if after := w.state(); after != before {
			t.Fatalf("seed %d: the ledger was\n%s\nand is\n%s", seed, before, after)
		}
	}
}

func TestNamesakesThatStartTogetherPeakTogether(t *testing.T) {
	// Each of four loads is 30 W below its peak, and drift adds 2 % of their 100 W in squares.
	for apart, want := range map[units.Seconds]units.Watts{0: 120 + 2, 60: 1.25*60 + 2} {
		r, b := newRig(Capping{}, 4, Step{Watts: 900})
		for _, n := range r.nodes {
			l := load(50)
			l.Figure.Top = 80
			r.Adopt(n, l)
			r.pass(apart)
		}
		if got := b.Floor() - 4*100; got != want {
			t.Errorf("%v apart, the allowance is %v, want %v", apart, got, want)
		}
	}
}

func TestAShortfallIsReportedOnceItLasts(t *testing.T) {
	r, b := newRig(Capping{}, 2, Step{Watts: 200})
	r.read(r.nodes[0], 180)
	for _, want := range []units.Watts{0, 0, 30, 30} {
		r.Govern(nil)
		if got, _ := b.Shortfall(); got != want {
			t.Errorf("at %v the shortfall is %v, want %v", r.clock.Now(), got, want)
		}
		r.pass(1)
	}
	if len(r.warnings) != 1 {
		t.Errorf("warnings: %q", r.warnings)
	}
}
