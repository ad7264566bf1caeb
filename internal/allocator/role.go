package allocator

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// account is what a role or a framework has been given.
type account struct {
	// held is all that it is offered or has taken.
	held scheduler.Resources
	// offered counts its offers, which breaks ties between equal shares.
	offered uint64
	// share is its weighted dominant share, as of the last sort.
	share float64
}

type role struct {
	name   string
	weight float64
	account
	// consumed is its reservations and the unreserved part of held.
	consumed scheduler.Resources
	limits   scheduler.Resources
	limited  bool
}

func (a *Allocator) role(name string) *role {
	name = cmp.Or(name, "*")
	r := a.roles[name]
	if r == nil {
		r = &role{name: name, weight: 1}
		a.roles[name] = r
	}
	return r
}

// within reports whether r is the other role or lies below it, as "a/b" does below "a".
func (r *role) within(other *role) bool {
	rest, found := strings.CutPrefix(r.name, other.name)
	return found && (rest == "" || rest[0] == '/')
}

// SetWeight divides a role's dominant share by a positive weight, which is 1
// until set. If the role has an active framework every offer is rescinded, and
// returned.
func (a *Allocator) SetWeight(role string, weight float64) []Offer {
	r := a.role(role)
	r.weight = weight
	if !slices.ContainsFunc(a.frameworks, func(f *framework) bool { return f.active && f.role == r }) {
		return nil
	}
	return a.rescindWhere(func(*Offer) bool { return true })
}

// NoLimits returns limits that bind nothing, for the caller to lower.
func NoLimits() scheduler.Resources {
	const most = units.Milli(math.MaxInt64)
	return scheduler.Resources{CPU: most, RAM: most, GPUs: most, Watts: most}
}

// SetQuota limits what a role may have reserved, be offered and take, over the
// whole cluster. It does not bind the roles below. Offers that exceed the limits
// are rescinded and returned; what is already taken stays so.
func (a *Allocator) SetQuota(role string, limits scheduler.Resources) []Offer {
	r := a.role(role)
	r.limits, r.limited = limits, limits != NoLimits()
	a.limited = a.limited || r.limited
	rescinded := a.rescindWhere(func(o *Offer) bool {
		return a.frameworks[o.Framework].role == r && least(o.Unreserved, spare(r.consumed, limits)) != nothing
	})
	a.reschedule()
	return rescinded
}

// consume changes what counts against a role's quota.
func (a *Allocator) consume(r *role, change scheduler.Resources) {
	r.consumed = r.consumed.Plus(change)
	if a.starved && r.limited && !change.Holds(nothing) {
		a.relieved = true
	}
}

// sortByShare puts first the frameworks of the role with the lowest weighted
// dominant share, and within a role the framework with the lowest share.
func (a *Allocator) sortByShare() {
	for _, f := range a.wanting {
		f.share = a.dominantShare(f.held)
		f.role.share = a.dominantShare(f.role.held) / f.role.weight
	}
	slices.SortFunc(a.wanting, func(f, g *framework) int {
		if f.role != g.role {
			return cmp.Or(f.role.compare(&g.role.account), strings.Compare(f.role.name, g.role.name))
		}
		return cmp.Or(f.compare(&g.account), cmp.Compare(f.id, g.id))
	})
}

func (c *account) compare(other *account) int {
	return cmp.Or(cmp.Compare(c.share, other.share), cmp.Compare(c.offered, other.offered))
}

func (a *Allocator) dominantShare(held scheduler.Resources) float64 {
	share, totals := 0.0, dimensions(a.total)
	for i, amount := range dimensions(held) {
		if a.counted[i] && totals[i] > 0 {
			share = max(share, float64(amount)/float64(totals[i]))
		}
	}
	return share
}
