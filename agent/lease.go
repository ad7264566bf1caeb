package agent

import (
	"errors"
	"log/slog"
	"math"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// recheckTime is how often an obstacle to capping is looked into if it may pass.
const recheckTime = 10 * time.Second

// leases holds a node's cap, and sees to it that none is left behind.
type leases struct {
	log *slog.Logger
	dir string

	mu       sync.Mutex
	hardware hardware
	// lock is held while this agent has charge of the limits.
	lock *os.File
	// capping is held while the limits are not the original ones.
	capping *os.File
	saved   saved
	// cannot says why the node cannot be capped. Unless forbidden is set, that is
	// looked into again at the next request.
	cannot    error
	forbidden bool
	examined  time.Time
	// trouble is the last failure to keep or to undo a cap.
	trouble error

	reserve dramReserve
	limits  map[string]rapl.Limit
	// watts is what the node is held to, and changed when that was last ordered.
	watts            units.Watts
	changed, expires time.Time
	expiry           *time.Timer
}

func (l *leases) set(request CapRequest) (Cap, error) {
	request, err := request.withDefaults()
	if err != nil {
		return Cap{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.saved.Lease == nil || l.cannot != nil {
		l.examine()
	}
	if l.cannot != nil {
		return Cap{}, cannotCap(l.cannot)
	}
	if err := l.saved.admit(request); err != nil {
		return Cap{}, err
	}
	if l.saved.Originals == nil && !l.lockMachine() {
		return Cap{}, &Refusal{Status: http.StatusConflict, Message: "the node is capped by an agent with another state_dir; give them all the same one"}
	}
	if err := l.grant(request); errors.Is(err, rapl.ErrRefused) {
		l.cannot = err
		return Cap{}, cannotCap(err)
	} else if err != nil {
		return Cap{}, err
	}
	l.expires = time.Now().Add(request.Lease.Duration())
	if l.expiry != nil {
		l.expiry.Stop()
	}
	l.expiry = time.AfterFunc(request.Lease.Duration(), l.lapse)
	return *l.current(), nil
}

func cannotCap(err error) error {
	return &Refusal{Status: http.StatusUnprocessableEntity, Message: "the node cannot be capped: " + err.Error()}
}

// grant puts a cap in force, or leaves the node as it was.
func (l *leases) grant(request CapRequest) error {
	former := l.saved.Lease
	if former != nil && *former == request {
		return l.enforce()
	}
	l.saved.Lease = &request
	l.saved.remember(request)
	if l.saved.Originals != nil {
		// The originals are safe already, so a full disk must not stop a cut.
		l.saveQuietly()
	}
	if err := l.enforce(); err != nil {
		l.saved.Lease = former
		l.settle()
		l.saveQuietly()
		return err
	}
	l.changed = time.Now()
	if former == nil || former.Holder != request.Holder {
		l.log.Info("capped", "watts", l.watts, "holder", request.name(), "on_expiry", request.OnExpiry)
	}
	return nil
}

func (l *leases) release(claim Claim) error {
	if err := claim.check(); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lock == nil {
		// Another agent's cap is not ours to call released.
		if errors.Is(l.cannot, errInUse) && claim.Holder == "" {
			return cannotCap(l.cannot)
		}
		return nil
	}
	order := CapRequest{Claim: claim}
	if err := l.saved.admit(order); err != nil {
		return err
	}
	l.saved.remember(order)
	l.saved.Lease = nil
	l.saveQuietly()
	return l.restore()
}

func (l *leases) lapse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lease := l.saved.Lease; l.lock != nil && lease != nil && !time.Now().Before(l.expires) {
		l.log.Warn("the lease has lapsed", "holder", lease.name(), "on_expiry", lease.OnExpiry)
		l.dropUnlessHeld()
		l.settle()
	}
}

func (l *leases) dropUnlessHeld() {
	if l.saved.Lease != nil && l.saved.Lease.OnExpiry != Hold {
		l.saved.Lease = nil
	}
}

// settle makes the hardware agree with the lease or the lack of one. It is called
// after every sample, so it retries what failed and undoes what firmware changed.
func (l *leases) settle() {
	var err error
	if l.saved.Lease == nil {
		err = l.restore()
	} else {
		err = l.enforce()
	}
	if err != nil && l.trouble == nil {
		l.log.Error("the power limits are not as they should be; trying again at every sample", "reason", err)
	}
	l.trouble = err
}

// enforce writes the lease's limits. If it cannot, the node counts as not capped.
func (l *leases) enforce() error {
	l.limits, l.watts = nil, 0
	if err := l.saveNewOriginals(); err != nil {
		return err
	}
	limits, watts := l.hardware.divide(*l.saved.Lease, l.dram())
	if err := l.write(limits); err != nil {
		return err
	}
	l.limits, l.watts = limits, watts
	return nil
}

func (l *leases) dram() units.Watts {
	if l.reserve.seen == 0 {
		return l.hardware.dramGuess
	}
	return l.reserve.watts
}

// observe takes in a sample's zones, which are nil for a gap, and returns the cap
// in force and whether it held a package down.
func (l *leases) observe(zones []rapl.Energy, i interval) (watts units.Watts, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var dram units.Watts
	for _, zone := range zones {
		drawn := zone.Joules.Per(i.length())
		if zone.Kind == rapl.DRAM {
			dram += drawn
		} else if limit, capped := l.limits[zone.Zone]; capped && drawn >= limit.Watts()*0.95 {
			throttled = true
		}
	}
	if zones != nil {
		var limit units.Watts
		if l.changed.Before(i.start) {
			limit = l.watts
		}
		l.reserve.observe(dram, rapl.Total(zones).Per(i.length()), limit, i.length())
	}
	if l.cannot != nil && !errors.Is(l.cannot, rapl.ErrRefused) && time.Since(l.examined) > recheckTime {
		l.examine()
	}
	if l.lock != nil {
		if zones == nil && l.saved.Originals != nil {
			// A gap may mean that the zones have changed places.
			_ = l.hardware.scan(l.saved.Originals)
		}
		l.settle()
	}
	return l.watts, throttled
}

func (l *leases) describe(node *Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	node.Cap = l.current()
	if lease := l.saved.Lease; lease != nil && (l.lock != nil || errors.Is(l.cannot, errInUse)) {
		node.HeldBy = lease.name()
	}
	if l.trouble != nil {
		node.LimitsError = l.trouble.Error()
	}
	if l.cannot != nil {
		node.CannotCap = l.cannot.Error()
		return
	}
	node.CanCap = true
	dram := l.reserve.peak * dramMargin
	if l.reserve.seen == 0 {
		dram = l.hardware.dramGuess
	}
	const step = 5 // so that the figure seldom changes
	node.MinCap = units.Watts(math.Ceil(float64(max(l.hardware.ceiling()*honouredShare+dram, node.Idle))/step) * step)
}

func (l *leases) current() *Cap {
	if l.saved.Lease == nil || l.lock == nil {
		return nil
	}
	c := &Cap{
		Request: *l.saved.Lease, Watts: l.watts, Limits: map[string]units.Watts{},
		Remaining: units.SecondsOf(max(time.Until(l.expires), 0).Round(time.Millisecond)),
	}
	for name, limit := range l.limits {
		c.Limits[name] = limit.Watts()
	}
	return c
}
