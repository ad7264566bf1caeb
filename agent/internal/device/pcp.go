package device

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/rheostat-sched/rheostat/pcp"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// pcpSpacing is the least time between fetches. denki counts whole joules, so that
// a short interval would be mostly rounding.
const pcpSpacing = 900 * time.Millisecond

type pcpDevice struct {
	*pcp.Meter
	answered time.Time
}

func openPCP(ctx context.Context, c Config) (Device, error) {
	if c.Source != scheduler.SourcePCP {
		return nil, errAbsent
	}
	meter, err := pcp.Dial(ctx, c.PMCD, pcp.Options{Power: true})
	return &pcpDevice{meter, time.Now()}, err
}

func (d *pcpDevice) Read(ctx context.Context) ([]Energy, error) {
	if time.Since(d.answered) < pcpSpacing {
		return nil, ErrTooSoon
	}
	reading, err := d.Meter.Read(ctx)
	if d.answered = time.Now(); err != nil {
		return nil, err
	} else if reading.Gap != "" {
		return nil, errors.New(reading.Gap)
	}
	energy := make([]Energy, len(reading.Zones))
	for i, zone := range reading.Zones {
		kind := rapl.Package
		if path.Base(zone.Name) == string(rapl.DRAM) {
			kind = rapl.DRAM
		}
		energy[i] = Energy{raplDomain(zone.Name, kind), units.Joules(zone.Microjoules) / 1e6}
	}
	return energy, nil
}
