package report

import "slices"

// scenario is what results must share for one to be called better than another.
type scenario struct {
	conditions
	budget, grid, from string
}

func (g *Group) scenario() scenario {
	first := g.Results[0]
	s := first.settings
	return scenario{first.conditions, s["budget.limit"] + s["budget.groups"], s["grid.carbon"] + s["grid.price"] + s["grid.start"], first.draw().from}
}

// DefaultBaselines sets each group against the first that ran under the same
// conditions and budget. One that has those to itself is set against the first of all.
func DefaultBaselines(groups []Group) {
	all := make([]*Group, len(groups))
	for i := range groups {
		all[i] = &groups[i]
	}
	for _, alike := range partition(all, (*Group).scenario) {
		for _, g := range alike {
			if g.Baseline = groups[0].Name; len(alike) > 1 {
				g.Baseline = alike[0].Name
			}
		}
	}
}

// NearestBaselines sets each group against the candidate that is most like it:
// in conditions, then in budget, then in its other settings.
func NearestBaselines(groups, candidates []Group) {
	for i := range groups {
		g := &groups[i]
		g.Baseline = slices.MinFunc(candidates, func(a, b Group) int { return slices.Compare(g.distance(&a), g.distance(&b)) }).Name
	}
}

func (g *Group) distance(other *Group) []int {
	mine, theirs, settings := g.scenario(), other.scenario(), 0
	for i, s := range g.Settings {
		settings += differ(s, other.Settings[i])
	}
	return []int{differ(mine.conditions, theirs.conditions), differ(mine.budget, theirs.budget), settings}
}

func differ[T comparable](a, b T) int {
	if a == b {
		return 0
	}
	return 1
}
