package power

import (
	"math"

	"github.com/rheostat-sched/rheostat/scheduler/internal/estimate"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// The phases of namesakes coincide if their starts are within together, or within
	// togetherShare of their length.
	together, togetherShare = 10, 0.1
	// pooling is how many times their root sum of squares the gaps are allowed to close at once.
	pooling = 1.25
	// Going over shows that tasks rise together more than was thought. Each debtScale
	// seconds of it add the pooled allowance once more, until the time over budget is
	// back down to toleratedShare of the time since.
	debtScale, toleratedShare = 10, 0.0005
)

// centi is hundredths of a watt, in which even a whole site's square fits an int64.
type centi int64

func toCenti(w units.Watts) centi { return centi(math.Round(float64(w) * 100)) }

// risk is a budget's allowance for loads without caps rising from where they are to
// their peaks. A cohort is taken to rise as one, and cohorts independently, so their
// gaps add as squares. Any load may also drift a little.
type risk struct {
	gaps, gapSquares, levelSquares centi
	// debt is the time over budget that the time within it, since debtAt, has yet to make up for.
	debt, debtAt units.Seconds
}

func (r *risk) debtNow(now units.Seconds) units.Seconds {
	return max(r.debt-toleratedShare*(now-r.debtAt), 0)
}

func (r *risk) allowance(now units.Seconds, margin float64) units.Watts {
	if r.levelSquares == 0 && r.gaps == 0 {
		return 0
	}
	pooled := pooling * float64(1+r.debtNow(now)/debtScale) * margin * math.Sqrt(float64(r.gapSquares))
	return units.Watts(min(float64(r.gaps), pooled)+margin*estimate.Drift*math.Sqrt(float64(r.levelSquares))) / 100
}

// cohort is loads of one name that started together, and so peak together.
type cohort struct {
	began, latest units.Seconds
	members       int
	gaps          map[*Budget]centi
}

// exposure is what a load has posted to its budgets' risk.
type exposure struct {
	cohort     *cohort
	level, gap centi
}

// exposed reports whether a node's loads carry risk: nothing holds them, and the node
// is not counted at its most anyway.
func (g *Ledger) exposed(n *Node) bool { return !g.Capped(n) && !n.open && (!n.Silent || !n.Metered) }

func (g *Ledger) joinCohort(l *Load) {
	k := g.cohorts[l.Name]
	if k == nil || l.admittedAt > k.began+max(together, togetherShare*l.Length) {
		k = &cohort{began: l.admittedAt, gaps: map[*Budget]centi{}}
		g.cohorts[l.Name] = k
	}
	l.cohort, k.latest = k, max(k.latest, l.admittedAt)
	k.members++
}

func (g *Ledger) leaveCohort(l *Load) {
	if k := l.cohort; k != nil {
		if k.members--; k.members == 0 && g.cohorts[l.Name] == k {
			delete(g.cohorts, l.Name)
		}
	}
}

func (g *Ledger) postGaps(n *Node, exposed bool) {
	for _, l := range n.loads {
		g.postGap(l, exposed)
	}
}

// postGap brings a load's part of its budgets' risk up to date.
func (g *Ledger) postGap(l *Load, exposed bool) {
	var level, gap centi
	if exposed && l.launched {
		level, gap = toCenti(l.Level()), toCenti(max(l.top()-l.Level(), 0))
	}
	if level == l.level && gap == l.gap {
		return
	}
	if l.cohort == nil {
		g.joinCohort(l)
	}
	for _, b := range l.node.budgets {
		was := l.cohort.gaps[b]
		is := was + gap - l.gap
		l.cohort.gaps[b] = is
		b.gaps, b.gapSquares, b.levelSquares = b.gaps+is-was, b.gapSquares+is*is-was*was, b.levelSquares+level*level-l.level*l.level
	}
	l.level, l.gap = level, gap
}
