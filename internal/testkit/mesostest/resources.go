package mesostest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// kind is all that must be equal for two scalar resources to add up.
type kind struct {
	name, provider string
	// role is that of the last reservation, and reservations is all of them in
	// protobuf. Both are empty for an unreserved resource.
	role, reservations string
}

func kindOf(name, provider string, stack []mesos.Resource_ReservationInfo) kind {
	k := kind{name: name, provider: provider}
	if len(stack) > 0 {
		k.role = stack[len(stack)-1].GetRole()
		k.reservations = string(encode(protobufType, &mesos.Resource{Type: mesos.SCALAR.Enum(), Reservations: stack}))
	}
	return k
}

func (k kind) provided() bool { return k.provider != "" }

func (k kind) stack() []mesos.Resource_ReservationInfo {
	var r mesos.Resource
	if k.reservations != "" {
		_ = r.Unmarshal([]byte(k.reservations)) // kindOf wrote it.
	}
	return r.Reservations
}

// unreserved returns the kind without its last reservation.
func (k kind) unreserved() kind {
	stack := k.stack()
	return kindOf(k.name, k.provider, stack[:len(stack)-1])
}

// resourceSet is an amount of resources. It has no entry of zero.
type resourceSet map[kind]units.Milli

func (b resourceSet) put(k kind, amount units.Milli) {
	if b[k] += amount; b[k] == 0 {
		delete(b, k)
	}
}

func (b resourceSet) add(o resourceSet) {
	for k, amount := range o {
		b.put(k, amount)
	}
}

func (b resourceSet) subtract(o resourceSet) {
	for k, amount := range o {
		b.put(k, -amount)
	}
}

func (b resourceSet) holds(o resourceSet) bool {
	for k, amount := range o {
		if b[k] < amount {
			return false
		}
	}
	return true
}

func (b resourceSet) without(o resourceSet) resourceSet {
	rest := maps.Clone(b)
	rest.subtract(o)
	return rest
}

func (b resourceSet) kinds() []kind {
	return slices.SortedFunc(maps.Keys(b), func(k, l kind) int {
		return cmp.Or(cmp.Compare(k.reservations, l.reservations), cmp.Compare(k.name, l.name), cmp.Compare(k.provider, l.provider))
	})
}

// String leaves out providers, as Mesos's messages do.
func (b resourceSet) String() string {
	var parts []string
	for _, k := range b.kinds() {
		parts = append(parts, fmt.Sprintf("%s(%s):%v", k.name, cmp.Or(k.role, "*"), b[k]))
	}
	return strings.Join(parts, "; ")
}

// dimension returns the field of r for a resource name, or nil if the allocator
// does not count that resource.
func dimension(r *scheduler.Resources, name string) *units.Milli {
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

func (k kind) of(amount units.Milli) (r scheduler.Resources) {
	if field := dimension(&r, k.name); field != nil {
		*field = amount
	}
	return r
}

func (b resourceSet) sum() (sum scheduler.Resources) {
	for k, amount := range b {
		sum = sum.Plus(k.of(amount))
	}
	return sum
}

// amounts returns the set in the allocator's terms. The first entry has all that
// is unreserved, and there is a further one for each further role.
func (b resourceSet) amounts() []allocator.Amount {
	amounts := make([]allocator.Amount, 1)
	for k, amount := range b {
		if k.role == "" {
			amounts[0].Unreserved = amounts[0].Unreserved.Plus(k.of(amount))
			continue
		}
		i := slices.IndexFunc(amounts, func(m allocator.Amount) bool { return cmp.Or(m.ReservedFor, k.role) == k.role })
		if i < 0 {
			i, amounts = len(amounts), append(amounts, allocator.Amount{})
		}
		amounts[i].Reserved, amounts[i].ReservedFor = amounts[i].Reserved.Plus(k.of(amount)), k.role
	}
	return amounts
}

// maxScalar is the most that Mesos's fixed-point arithmetic holds.
const maxScalar = 9e15

// readResources checks resources in either format. Amounts of exactly 0 are dropped.
func readResources(resources []mesos.Resource) (resourceSet, error) {
	b := make(resourceSet, len(resources))
	for i := range resources {
		r := &resources[i]
		value := r.GetScalar().GetValue()
		if r.GetType() != mesos.SCALAR {
			continue
		}
		if r.Scalar == nil || value != 0 && (value > maxScalar || units.ToMilli(value) <= 0) {
			return nil, fmt.Errorf("resource '%s:%v' is invalid: Invalid scalar resource: value <= 0", r.Name, value)
		}
		stack := r.Reservations
		if len(stack) == 0 && r.GetRole() != "*" {
			old := mesos.Resource_ReservationInfo{Type: mesos.Resource_ReservationInfo_STATIC.Enum(), Role: r.Role}
			if r.Reservation != nil {
				old.Type, old.Principal, old.Labels = mesos.Resource_ReservationInfo_DYNAMIC.Enum(), r.Reservation.Principal, r.Reservation.Labels
			}
			stack = append(stack, old)
		}
		for _, reservation := range stack {
			if role := reservation.GetRole(); reservation.Type == nil || role == "*" || checkRole(role) != nil {
				return nil, fmt.Errorf("resource '%s' is invalid: Invalid reservation: it needs a type, and a role other than \"*\"", r.Name)
			}
		}
		b.put(kindOf(r.Name, r.ProviderID.GetValue(), stack), units.ToMilli(value))
	}
	return b, nil
}

// format is a way of writing reservations.
type format struct{ old, refined bool }

// operatorFormat is both at once.
var operatorFormat = format{old: true, refined: true}

// write returns the set as resources, allocated to a role unless that is empty.
func (b resourceSet) write(f format, allocatedTo string) []mesos.Resource {
	resources := make([]mesos.Resource, 0, len(b)+1)
	for _, k := range b.kinds() {
		r := mesos.Resource{Name: k.name, Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: b[k].Float()}}
		if k.provider != "" {
			r.ProviderID = &mesos.ResourceProviderID{Value: k.provider}
		}
		resources = append(resources, f.toResource(r, k.stack(), allocatedTo))
	}
	return resources
}

func (f format) toResource(r mesos.Resource, stack []mesos.Resource_ReservationInfo, allocatedTo string) mesos.Resource {
	if allocatedTo != "" {
		r.AllocationInfo = &mesos.Resource_AllocationInfo{Role: &allocatedTo}
	}
	if f.refined {
		r.Reservations = stack
	}
	if f.old && len(stack) == 0 {
		r.Role = new("*")
	} else if f.old && len(stack) == 1 {
		r.Role, r.Reservation = stack[0].Role, &mesos.Resource_ReservationInfo{Principal: stack[0].Principal, Labels: stack[0].Labels}
	}
	return r
}

// ports returns the range that every agent has unasked. Nothing counts its use.
func (f format) ports(allocatedTo string) mesos.Resource {
	ranges := &mesos.Value_Ranges{Range: []mesos.Value_Range{{Begin: 31000, End: 32000}}}
	return f.toResource(mesos.Resource{Name: "ports", Type: mesos.RANGES.Enum(), Ranges: ranges}, nil, allocatedTo)
}
