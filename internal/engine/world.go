package engine

import (
	"context"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// world is a cluster with its power agents and its clock, real or simulated.
type world interface {
	// survey describes the nodes and their meters, and changes nothing.
	survey(ctx context.Context) ([]scheduler.Event, error)
	// start joins the cluster, and takes over the attempts of an earlier process.
	start(ctx context.Context, dir string, adopt []scheduler.Launch) error
	now() units.Seconds
	// wait returns the events up to the next that happens, or none at until. They
	// are valid until the next call.
	wait(until units.Seconds) []scheduler.Event
	// nudge makes wait return soon. It is safe to call from any goroutine.
	nudge()
	do(orders *scheduler.Orders)
	// leave is the last use of the cluster. Events may be waited for once more.
	leave(ctx context.Context, detach, releaseCaps bool) error
	// abort kills this machine's tasks without waiting.
	abort()
}
