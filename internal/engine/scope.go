package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// scopeNotice says what a run's watts cover, or is "" if its meters do not say.
func scopeNotice(meters map[string]scheduler.Meter, budgeted bool) string {
	counts := map[string]int{}
	for _, m := range meters {
		if scope := m.Scope(); scope != "" {
			counts[scope]++
		}
	}
	scopes := slices.Sorted(maps.Keys(counts))
	for i, scope := range scopes {
		if counts[scope] < len(meters) {
			scopes[i] += fmt.Sprintf(" on %d of %d nodes", counts[scope], len(meters))
		}
	}
	switch list := strings.Join(scopes, "; "); {
	case list == "":
		return ""
	case budgeted:
		return "the budget and all watts cover " + list
	default:
		return "watts cover " + list
	}
}
