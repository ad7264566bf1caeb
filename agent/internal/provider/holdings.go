package provider

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/rheostat-sched/rheostat/units"
)

// wattsEntry is watts under one stack of reservations, which is empty for free ones.
type wattsEntry struct {
	Reservations []reservation `json:"reservations"`
	Watts        units.Milli   `json:"watts"`
}

// wattsSet has no amount of zero, since a reservation of nothing aborts a master.
// Its methods leave the receiver as it is.
type wattsSet []wattsEntry

func (h wattsSet) sum() (sum units.Milli) {
	for _, one := range h {
		sum += one.Watts
	}
	return sum
}

// within adds the free watts that bring the set up to a total.
func (h wattsSet) within(total units.Milli) wattsSet {
	all, _ := h.add(nil, max(total-h.sum(), 0))
	return all
}

func (h wattsSet) reserved() wattsSet {
	return slices.DeleteFunc(slices.Clone(h), func(one wattsEntry) bool { return len(one.Reservations) == 0 })
}

// add changes one entry, and reports whether it had enough to take from.
func (h wattsSet) add(stack []reservation, watts units.Milli) (wattsSet, bool) {
	h = slices.Clone(h)
	i := slices.IndexFunc(h, func(one wattsEntry) bool { return slices.EqualFunc(one.Reservations, stack, sameReservation) })
	if i < 0 {
		i, h = len(h), append(h, wattsEntry{Reservations: stack})
	}
	if h[i].Watts += watts; h[i].Watts > 0 {
		return h, true
	}
	enough := h[i].Watts == 0
	return slices.Delete(h, i, i+1), enough
}

// sameReservation compares as Mesos does, with labels in any order.
func sameReservation(a, b reservation) bool {
	if a.Labels != nil && b.Labels != nil {
		left, right := a.Labels.Labels, b.Labels.Labels
		if len(left) != len(right) {
			return false
		}
		for _, l := range left {
			if !slices.ContainsFunc(right, func(r label) bool { return reflect.DeepEqual(l, r) }) {
				return false
			}
		}
		a.Labels, b.Labels = nil, nil
	}
	return reflect.DeepEqual(a, b)
}

// apply returns the set after an operation, and the resources that it made.
func (h wattsSet) apply(r request) (after wattsSet, made []resource, err error) {
	var taken []resource
	switch {
	case r.Type == "UNRESERVE":
		taken, made = r.Unreserve.Resources, popped(r.Unreserve.Resources)
	case r.Type == "RESERVE" && len(r.Reserve.Source) > 0:
		taken, made = r.Reserve.Source, r.Reserve.Resources
	case r.Type == "RESERVE":
		taken, made = popped(r.Reserve.Resources), r.Reserve.Resources
	default:
		return nil, nil, fmt.Errorf("%s does not apply to watts", r.Type)
	}
	after = h
	for _, one := range taken {
		var enough bool
		if after, enough = after.add(one.Reservations, -one.Scalar.Value); !enough {
			return nil, nil, errors.New("the node does not have those watts")
		}
	}
	for _, one := range made {
		after, _ = after.add(one.Reservations, one.Scalar.Value)
	}
	return after, made, nil
}

// popped returns resources without their last reservation.
func popped(resources []resource) []resource {
	resources = slices.Clone(resources)
	for i, one := range resources {
		resources[i].Reservations = one.Reservations[:max(len(one.Reservations)-1, 0)]
	}
	return resources
}

func (h wattsSet) resources(providerID string) []resource {
	resources := make([]resource, len(h))
	for i, one := range h {
		resources[i] = resource{Name: "watts", Type: "SCALAR", ProviderID: id{Value: providerID}, Reservations: one.Reservations}
		resources[i].Scalar.Value = one.Watts
	}
	return resources
}
