package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/pcp"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// interval is what a source is told of the interval that it ends.
type interval struct {
	start, end time.Time
	// load is the busy share of all processors, from 0 to 1.
	load  float64
	curve curve
}

func (i interval) length() units.Seconds { return units.SecondsOf(i.end.Sub(i.start)) }

// source measures energy, under the contract of [rapl.Meter.Read].
type source interface {
	read(context.Context, interval) (units.Joules, []rapl.Energy, error)
	close() error
}

// openSource starts a source's first interval at now. Only a machine with no RAPL
// at all is estimated unasked: counters that cannot be read are an error.
func openSource(ctx context.Context, m Metering, fsys rapl.FS, now time.Time) (source, scheduler.Source, error) {
	switch name := scheduler.Source(m.Source); name {
	case scheduler.SourceModel:
		return model{}, name, nil
	case scheduler.SourcePCP:
		meter, err := pcp.Dial(ctx, m.PMCD, pcp.Options{Power: true})
		return &pcpSource{meter: meter}, name, err
	}
	meter, err := rapl.NewMeter(fsys, now)
	switch {
	case errors.Is(err, rapl.ErrAbsent) && m.Source != string(scheduler.SourceRAPL):
		return model{}, scheduler.SourceModel, nil
	case err != nil:
		return nil, "", fmt.Errorf("%w; for an estimate instead, use --source model", err)
	}
	return raplSource{meter}, scheduler.SourceRAPL, nil
}

type raplSource struct{ meter *rapl.Meter }

func (s raplSource) read(_ context.Context, i interval) (units.Joules, []rapl.Energy, error) {
	zones, err := s.meter.Read(i.end)
	return rapl.Total(zones), zones, err
}

func (raplSource) close() error { return nil }

type pcpSource struct {
	meter *pcp.Meter
	// missed is set when pmcd did not answer, so that its next reading is longer
	// than the next interval.
	missed bool
}

func (s *pcpSource) read(ctx context.Context, i interval) (units.Joules, []rapl.Energy, error) {
	// denki counts whole joules, so that a short interval would be mostly rounding.
	if i.length() < 0.9 {
		return 0, nil, rapl.ErrTooSoon
	}
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	reading, err := s.meter.Read(ctx)
	missed := s.missed
	s.missed = err != nil
	switch {
	case err != nil:
		return 0, nil, err
	case reading.Gap != "":
		return 0, nil, errors.New(reading.Gap)
	case missed:
		return 0, nil, errors.New("pmcd has only just come back")
	}
	zones := make([]rapl.Energy, len(reading.Zones))
	for i, zone := range reading.Zones {
		zones[i] = rapl.Energy{Zone: zone.Name, Kind: rapl.Package, Joules: fromMicrojoules(zone.Microjoules)}
		if strings.HasSuffix(zone.Name, string(rapl.DRAM)) {
			zones[i].Kind = rapl.DRAM
		}
	}
	return fromMicrojoules(reading.Microjoules), zones, nil
}

func (s *pcpSource) close() error { return s.meter.Close() }

func fromMicrojoules(n int64) units.Joules { return units.Joules(n) / 1e6 }
