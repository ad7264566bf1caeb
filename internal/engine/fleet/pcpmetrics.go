package fleet

import (
	"context"
	"sync/atomic"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/pcp"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// pcpMetrics is the latest values of the PCP metrics that the run logs for a node. They
// are read apart from its power, which a slow pmcd must not hold up.
type pcpMetrics struct {
	latest atomic.Pointer[[]scheduler.Metric]
}

// take returns each reading once.
func (e *pcpMetrics) take() []scheduler.Metric {
	if metrics := e.latest.Swap(nil); metrics != nil {
		return *metrics
	}
	return nil
}

func (e *pcpMetrics) read(ctx context.Context, n *node, address string, metrics []pcp.Metric) {
	var meter *pcp.Meter
	for failing := false; ; {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		var err error
		if meter == nil {
			meter, err = dialMetrics(call, n, address, metrics)
		} else {
			err = e.fetch(call, meter)
		}
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			n.fleet.warn("the PCP metrics of %s are missing from the log: %v", n.name, err)
		}
		failing = err != nil
		if !wait.For(ctx, n.fleet.interval.Duration()) {
			break
		}
	}
	if meter != nil {
		meter.Close()
	}
}

func dialMetrics(ctx context.Context, n *node, address string, metrics []pcp.Metric) (*pcp.Meter, error) {
	meter, err := pcp.Dial(ctx, address, pcp.Options{Metrics: metrics})
	if err != nil {
		return nil, err
	}
	for _, warning := range meter.Warnings() {
		n.fleet.warn("%s: %s", n.name, warning)
	}
	return meter, nil
}

func (e *pcpMetrics) fetch(ctx context.Context, meter *pcp.Meter) error {
	reading, err := meter.Read(ctx)
	metrics := make([]scheduler.Metric, len(reading.Values))
	for i, value := range reading.Values {
		metrics[i] = scheduler.Metric{Name: value.Metric, Instance: value.Instance, Value: value.Value}
	}
	e.latest.Store(&metrics)
	return err
}
