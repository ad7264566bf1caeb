package mesos

import (
	"cmp"
	"slices"
	"strings"

	api "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// field returns where r counts the Mesos resource of that name, or nil for one
// that tasks do not ask for.
func field(r *scheduler.Resources, name string) *units.Milli {
	switch name {
	case "cpus":
		return &r.CPU
	case "mem":
		return &r.RAM
	case "gpus":
		return &r.GPUs
	case "watts":
		return &r.Watts
	}
	return nil
}

func scalar(r *api.Resource) units.Milli { return units.ToMilli(r.GetScalar().GetValue()) }

// resized returns a copy of r with another amount. The rest stays, because a
// task must repeat the provider, reservations and allocation that were offered.
func resized(r api.Resource, amount units.Milli) api.Resource {
	r.Scalar = &api.Value_Scalar{Value: amount.Float()}
	return r
}

// amountOf sums resources that [Driver.usable] has let through.
func amountOf(resources []api.Resource) (sum scheduler.Resources) {
	for i := range resources {
		*field(&sum, resources[i].Name) += scalar(&resources[i])
	}
	return sum
}

// usable returns the resources that this run's tasks may take. None has an
// amount of zero.
func (d *Driver) usable(resources []api.Resource) (usable []api.Resource) {
	for i := range resources {
		r := &resources[i]
		if field(new(scheduler.Resources), r.Name) != nil && scalar(r) > 0 && r.Revocable == nil && d.mayUse(r) {
			usable = append(usable, *r)
		}
	}
	return usable
}

// mayUse reports whether a resource is unreserved, or reserved for our role or
// a parent of it, and not by another run.
func (d *Driver) mayUse(r *api.Resource) bool {
	reservation := topReservation(r)
	if reservation == nil {
		return true
	}
	role, run := reservation.GetRole(), reservedBy(r)
	return (run == "" || run == d.run.ID) && (role == d.settings.Role || strings.HasPrefix(d.settings.Role, role+"/"))
}

// topReservation returns the reservation in force, or nil if there is none.
func topReservation(r *api.Resource) *api.Resource_ReservationInfo {
	if len(r.Reservations) == 0 {
		return nil
	}
	return &r.Reservations[len(r.Reservations)-1]
}

// reservedBy returns the id of the run that has reserved r, or "".
func reservedBy(r *api.Resource) string { return label(topReservation(r).GetLabels(), runLabel) }

// byProvider groups resources for operations, each of which may touch those of
// only one provider.
func byProvider(resources []api.Resource) (groups [][]api.Resource) {
	for _, r := range resources {
		i := slices.IndexFunc(groups, func(group []api.Resource) bool { return group[0].ProviderID.Equal(r.ProviderID) })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], r)
	}
	return groups
}

// pool is what is left of a node's offers while tasks take from it.
type pool []api.Resource

// newPools puts reserved resources first: nobody else can use them. Capped watts
// have a pool of their own.
func newPools(offers []*offer) (p, capped pool) {
	for _, o := range offers {
		p, capped = append(p, o.resources...), append(capped, o.capped...)
	}
	slices.SortStableFunc(p, func(a, b api.Resource) int { return cmp.Compare(len(b.Reservations), len(a.Reservations)) })
	return p, capped
}

// take removes an amount from as many entries as it needs. It takes nothing and
// reports false if the pool has too little.
func (p pool) take(want scheduler.Resources) (taken []api.Resource, ok bool) {
	if !amountOf(p).Holds(want) {
		return nil, false
	}
	for i, r := range p {
		lacking := field(&want, r.Name)
		if part := min(*lacking, scalar(&r)); part > 0 {
			*lacking -= part
			taken = append(taken, resized(r, part))
			p[i] = resized(r, scalar(&r)-part)
		}
	}
	return taken, true
}
