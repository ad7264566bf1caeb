package agent

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
)

const (
	longestLease  = 7 * 24 * 3600
	longestHolder = 200
	// fencesKept is how many holders' last orders are remembered.
	fencesKept = 64
)

// withDefaults checks a request and fills in what it leaves out.
func (r CapRequest) withDefaults() (CapRequest, error) {
	r.Lease, r.OnExpiry = cmp.Or(r.Lease, 30), cmp.Or(r.OnExpiry, Restore)
	switch {
	case !(r.Watts > 0 && r.Percent == 0) && !(r.Watts == 0 && r.Percent > 0 && r.Percent <= 100):
		return r, badRequest("give either watts above 0, or percent above 0 and up to 100; DELETE releases a cap")
	case !(r.Lease > 0 && r.Lease <= longestLease):
		return r, badRequest(fmt.Sprintf("lease_s must be above 0 and at most %d; a cap with on_expiry \"hold\" outlasts it", longestLease))
	case r.OnExpiry != Restore && r.OnExpiry != Drain && r.OnExpiry != Hold:
		return r, badRequest(`on_expiry must be "restore", "drain" or "hold"`)
	case r.OnExpiry == Drain && r.Holder == "":
		return r, badRequest(`on_expiry "drain" needs a holder: the id of the run whose tasks it waits for`)
	}
	return r, r.check()
}

func (c Claim) check() error {
	if len(c.Holder) > longestHolder || (c.Holder == "" && c.Seq != 0) {
		return badRequest(fmt.Sprintf("seq needs a holder, of at most %d bytes", longestHolder))
	}
	return nil
}

func (c Claim) name() string { return cmp.Or(c.Holder, "the operator") }

// fence is a holder's last order, which none of its earlier ones may undo. For a
// release it has neither watts nor percent.
type fence = CapRequest

// admit refuses an order that comes from another holder, or too late. The
// operator's are never refused.
func (s *saved) admit(order CapRequest) error {
	if order.Holder == "" {
		return nil
	}
	if held := s.Lease; held != nil && held.Holder != order.Holder {
		until := "it is released" + map[string]string{
			Restore: " or its lease lapses", Drain: ", or its lease has lapsed and its tasks here have ended",
		}[held.OnExpiry]
		return &Refusal{Status: http.StatusConflict, Holder: held.name(), Message: fmt.Sprintf(
			"the node is held by %s until %s; DELETE /v1/cap with no holder overrides that", held.name(), until)}
	}
	for _, last := range s.Fences {
		renews := order.Watts == last.Watts && order.Percent == last.Percent
		releases := order.Watts == 0 && order.Percent == 0
		if last.Holder == order.Holder && (order.Seq < last.Seq || (order.Seq == last.Seq && !renews && !releases)) {
			return &Refusal{Status: http.StatusConflict, Message: fmt.Sprintf(
				"order %d is stale: %s has already sent order %d", order.Seq, last.Holder, last.Seq)}
		}
	}
	return nil
}

// remember makes an order its holder's fence.
func (s *saved) remember(order CapRequest) {
	if order.Holder == "" {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.Fences), func(f fence) bool { return f.Holder == order.Holder })
	others = append(others, order)
	s.Fences = others[max(len(others)-fencesKept, 0):]
}
