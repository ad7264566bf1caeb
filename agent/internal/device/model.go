package device

import (
	"context"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// model estimates power from the processors' load.
type model struct {
	watts func(load float64) units.Watts
	last  Usage
}

func openModel(_ context.Context, c Config) (Device, error) {
	if !c.auto() && c.Source != scheduler.SourceModel {
		return nil, errAbsent
	}
	usage, _ := ReadUsage() // Read reports the failure.
	return &model{c.Model, usage}, nil
}

func (m *model) Read(context.Context) ([]Energy, error) {
	usage, err := ReadUsage()
	if err != nil {
		return nil, err
	}
	joules := m.watts(usage.LoadSince(m.last)).Over(units.SecondsOf(usage.at.Sub(m.last.at)))
	m.last = usage
	return []Energy{{Domain{Within: WholeNode}, joules}}, nil
}

// LastRead has no doubt to report: the joules are made from these very times.
func (m *model) LastRead() (time.Time, time.Duration) { return m.last.at, 0 }

func (*model) Close() error { return nil }
