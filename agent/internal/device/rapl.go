package device

import (
	"context"
	"errors"
	"path"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

type raplDevice struct{ *rapl.Meter }

// openRAPL gives way to the model only on a machine with no RAPL at all. Counters
// that cannot be read are an error.
func openRAPL(_ context.Context, c Config) (Device, error) {
	if !c.auto() && c.Source != scheduler.SourceRAPL {
		return nil, errAbsent
	}
	meter, err := rapl.NewMeter(c.Sysfs)
	if c.auto() && errors.Is(err, rapl.ErrAbsent) {
		return nil, errAbsent
	}
	return raplDevice{meter}, err
}

func (d raplDevice) Read(context.Context) ([]Energy, error) {
	zones, err := d.Meter.Read()
	energy := make([]Energy, len(zones))
	for i, zone := range zones {
		energy[i] = Energy{raplDomain(zone.Zone, zone.Kind), zone.Joules}
	}
	return energy, err
}

func (raplDevice) Close() error { return nil }

func raplDomain(name string, kind rapl.Kind) Domain {
	d := Domain{Name: name, Kind: string(kind), Within: WholeNode, Overlaps: kind == rapl.Psys}
	if kind == rapl.Core || kind == rapl.Uncore {
		d.Within = path.Dir(name)
	}
	return d
}
