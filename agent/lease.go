package agent

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/agent/internal/tasks"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// rescanTime is how often the hardware is looked at again, and any obstacle to
// capping that may pass.
const rescanTime = 10 * time.Second

// leases holds a node's cap, and sees to it that none is left behind.
type leases struct {
	log   *slog.Logger
	store limitsStore
	// tasks belongs to [leases.watchExpiry], which stop ends.
	tasks    tasks.Finder
	stop     context.CancelFunc
	watching sync.WaitGroup

	mu       sync.Mutex
	hardware hardware
	scanned  time.Time
	// lock is held while this agent controls the limits. Without it, saved is another's.
	lock *os.File
	// machineLock is held while the limits are not the original ones.
	machineLock *os.File
	saved       saved
	// cannot says why the node cannot be capped. Unless forbidden is set, that is
	// looked into again at the next request.
	cannot    error
	forbidden bool
	// failure is the last failure to keep or to undo a cap.
	failure error

	reserve reserve
	// most is the node's maximum, where it has parts that only readings bound.
	most units.Watts
	// unthrottled has the latest draw of each part that no limit held down.
	unthrottled map[string]units.Watts
	// throttled is when each board was last held down.
	throttled map[string]time.Time
	// limits are in force for the request divided.
	limits  map[string]rapl.Limit
	divided CapRequest
	// watts is what the node is held to, and changed when that was last ordered.
	watts   units.Watts
	changed time.Time

	expiry *time.Timer
	// drained is a lapsed lease that was lifted for want of tasks, while one may yet begin.
	drained, lapseLogged *CapRequest
}

func (l *leases) set(request CapRequest) (Cap, error) {
	request, err := request.withDefaults()
	if err != nil {
		return Cap{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.hardware.trusting = false; l.saved.Lease == nil || l.cannot != nil {
		l.examine()
	} else if err := l.scan(); err != nil { // A package may have come online.
		return Cap{}, err
	}
	if errors.Is(l.cannot, errOtherStateDir) {
		return Cap{}, cappedElsewhere()
	} else if l.cannot != nil {
		return Cap{}, cannotCap(l.cannot)
	}
	if err := l.saved.admit(request); err != nil {
		return Cap{}, err
	}
	if l.saved.Originals == nil && !l.lockMachine() {
		return Cap{}, cappedElsewhere()
	}
	if err := l.grant(request); errors.Is(err, rapl.ErrRefused) {
		l.cannot = err
		return Cap{}, cannotCap(err)
	} else if err != nil {
		return Cap{}, err
	}
	return *l.current(), nil
}

func cappedElsewhere() error {
	return &Refusal{Status: http.StatusConflict, Message: errOtherStateDir.Error()}
}

func cannotCap(err error) error {
	return &Refusal{Status: http.StatusUnprocessableEntity, Message: "the node cannot be capped: " + err.Error()}
}

// grant puts a cap in force, or leaves the node as it was.
func (l *leases) grant(request CapRequest) error {
	former, expired := l.saved.Lease, l.saved.Expires
	l.saved.Lease = &request
	l.saved.remember(request)
	l.expireIn(request.Lease.Duration())
	if l.saved.Originals != nil {
		// The originals are safe already, so a full disk must not stop a cut.
		l.saveOrLog()
	}
	if err := l.enforce(); err != nil {
		l.saved.Lease, l.saved.Expires = former, expired
		l.expiry.Reset(time.Until(expired))
		l.settle()
		l.saveOrLog()
		return err
	}
	if l.drained = nil; former == nil || *former != request {
		l.changed = time.Now()
	}
	if former == nil || former.Holder != request.Holder {
		l.log.Info("capped", "watts", l.watts, "holder", request.name(), "on_expiry", request.OnExpiry)
	}
	return nil
}

func (l *leases) expireIn(d time.Duration) {
	l.saved.Expires = time.Now().Add(d)
	l.expiry.Reset(d)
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
	if l.drained != nil && (claim.Holder == "" || claim.Holder == l.drained.Holder) {
		l.drained = nil
	}
	l.saveOrLog()
	return l.restore()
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
	if err != nil && l.failure == nil {
		l.log.Error("the power limits are not as they should be; trying again at every sample", "reason", err)
	}
	l.failure = err
}

// enforce writes the lease's limits. Unless every part takes its own, the node counts
// as not capped.
func (l *leases) enforce() error {
	before, request := l.limits, *l.saved.Lease
	l.limits, l.watts = nil, 0
	if err := l.saveNewOriginals(); err != nil {
		return err
	}
	kept := l.reserved() + l.hardware.fixedWatts()
	limits, total := l.hardware.divide(request, kept, l.unthrottled)
	if request == l.divided && l.hardware.steady(before, limits, max(request.Watts, total)-kept, l.unthrottled) {
		limits = before
	}
	// No part is given watts until the others have given them up.
	others, raised := l.hardware.stages(limits, before)
	if err := l.write(others); err != nil {
		return err
	}
	if err := l.write(raised); err != nil {
		return err
	}
	if l.limits, l.divided, l.watts = limits, request, tenths(total); total <= request.Watts+roundoff {
		l.watts = min(request.Watts, l.maxCap())
	}
	return nil
}

// maxCap is the lowest cap that leaves every part at its ceiling.
func (l *leases) maxCap() units.Watts {
	kept := max(l.hardware.dramRated, l.reserved(), l.reserve.peak*reserveMargin) + l.hardware.fixedWatts()
	return units.Watts(math.Ceil(float64(max(l.hardware.sum(cappable.ceiling)+kept, l.most))))
}

func (l *leases) reserved() units.Watts {
	if l.reserve.seen == 0 {
		return l.hardware.dramGuess
	}
	return l.reserve.watts
}

// observe takes in a reading, and returns the cap in force and whether it held a part down.
func (l *leases) observe(reading device.Reading, most units.Watts) (watts units.Watts, throttled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var unlimited units.Watts
	size := 0
	if l.unthrottled, l.most = nil, most; reading.Gap == nil {
		l.unthrottled = map[string]units.Watts{}
	}
	for _, e := range reading.Domains {
		if e.Kind == string(rapl.Package) || e.Kind == device.GPU {
			size++
		}
		drawn := e.Joules.Per(reading.Length())
		if at := slices.IndexFunc(l.hardware.parts, func(p cappable) bool { return p.zone == e.Name }); at >= 0 {
			throttled = l.follow(l.hardware.parts[at], drawn, reading) || throttled
		} else if e.Counted() {
			unlimited += max(drawn-l.hardware.fixed[e.Name], 0)
		}
	}
	// A part that is new is not yet known to take a limit.
	if size > 0 && size <= l.hardware.size {
		var limit units.Watts
		if l.changed.Before(reading.Start) {
			limit = l.watts
		}
		l.reserve.observe(unlimited, reading.Total().Per(reading.Length()), limit, reading.Length())
	}
	switch stale := time.Since(l.scanned) > rescanTime; {
	case l.forbidden:
	case stale && l.cannot != nil && !errors.Is(l.cannot, rapl.ErrRefused):
		l.examine()
	case stale || size != l.hardware.size:
		// A part may have come, gone or changed places. A failure shows in settle.
		_ = l.scan()
	}
	if l.lock != nil {
		l.settle()
	}
	return l.watts, throttled
}

// follow notes a part's demand, and reports whether its limit held it down.
func (l *leases) follow(p cappable, drawn units.Watts, reading device.Reading) (throttled bool) {
	// A board's reading trails a rise in its limit by up to this.
	const boardLag = 2 * time.Second
	limit, capped := l.limits[p.name]
	if throttled = capped && drawn >= limit.Watts()*throttledShare; p.board() {
		if throttled {
			l.throttled[p.name] = reading.End
		}
		// A busy board sits at the limit that it was found with, cap or none.
		if reading.Start.Sub(l.throttled[p.name]) < boardLag {
			return throttled && limit.Watts() < p.ceiling()
		}
	}
	if !throttled {
		l.unthrottled[p.name] = drawn
	}
	return throttled
}

// rated returns the node's figures by its hardware.
func (l *leases) rated() hardwareRating {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hardware.rating
}

func (l *leases) describe(node *Node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	node.Cap = l.current()
	if lease := l.saved.Lease; lease != nil && (l.lock != nil || errors.Is(l.cannot, errInUse)) {
		node.HeldBy = lease.name()
	}
	if l.failure != nil {
		node.LimitsError = l.failure.Error()
	}
	if l.cannot != nil {
		node.CannotCap = l.cannot.Error()
		return
	}
	node.CanCap, node.MaxCap = true, l.maxCap()
	node.PartlyCapped = l.hardware.partly()
	kept := l.reserve.peak * reserveMargin
	if l.reserve.seen == 0 {
		kept = l.hardware.dramGuess
	}
	kept += l.hardware.fixedWatts()
	for _, b := range node.Boards {
		if at := slices.IndexFunc(l.hardware.parts, func(p cappable) bool { return p.zone == b.Zone }); at >= 0 {
			node.GPUFloor += units.Watts(math.Ceil(float64(max(l.hardware.parts[at].honoured()-b.Idle, 0))))
		}
	}
	const step = 5 // so that the figure seldom changes
	node.MinCap = units.Watts(math.Ceil(float64(max(l.hardware.sum(cappable.honoured)+kept, node.Idle))/step) * step)
}

func (l *leases) current() *Cap {
	if l.saved.Lease == nil || l.lock == nil {
		return nil
	}
	c := &Cap{
		Request: *l.saved.Lease, Watts: l.watts, Limits: map[string]units.Watts{},
		Remaining: units.SecondsOf(max(time.Until(l.saved.Expires), 0).Round(time.Millisecond)),
	}
	for name, limit := range l.limits {
		c.Limits[name] = limit.Watts()
	}
	return c
}
