package pcp

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

// maxSeries bounds what a name near the root of the metric tree can ask for.
const maxSeries = 1000

// metric is one metric of a node, with the names of its instances.
type metric struct {
	pmcd.Desc
	name      string
	instances map[uint32]string
}

func lookUp(ctx context.Context, d daemon, name string) (m metric, err error) {
	m.name = name
	if m.Desc, err = d.Describe(ctx, name); err == nil {
		m.instances, err = d.Instances(ctx, m.Domain)
	}
	return m, err
}

// refused reports whether err is pmcd's answer, and not the lack of one.
func refused(err error) bool { return errors.As(err, new(pmcd.Code)) }

// series is a metric that is logged.
type series struct {
	metric
	// wanted names the instances to log; nil means all.
	wanted []string
	before map[uint32]pmcd.Value
}

// findSeries looks the metrics up. One that the node lacks costs only a warning.
func findSeries(ctx context.Context, d daemon, metrics []Metric) (found []*series, warnings []string, err error) {
	warn := func(name string, why error) {
		warnings = append(warnings, fmt.Sprintf("%s is not logged: %v", name, why))
	}
	for _, asked := range metrics {
		names, err := d.Leaves(ctx, asked.Name)
		switch {
		case refused(err):
			warn(asked.Name, err)
		case err != nil:
			return nil, nil, err
		case len(found)+len(names) > maxSeries:
			warn(asked.Name, fmt.Errorf("it makes more than %d metrics", maxSeries))
			continue
		}
		for _, name := range names {
			m, err := lookUp(ctx, d, name)
			switch {
			case refused(err):
				warn(name, err)
			case err != nil:
				return nil, nil, err
			case m.Type > pmcd.Double:
				warn(name, errors.New("its values are not numbers"))
			default:
				found = withSeries(found, m, asked.Instances)
				for _, lacking := range m.lacks(asked.Instances) {
					warn(name+"["+lacking+"]", errors.New("no such instance"))
				}
			}
		}
	}
	return found, warnings, nil
}

// withSeries logs each metric once, however often it is asked for.
func withSeries(all []*series, m metric, wanted []string) []*series {
	i := slices.IndexFunc(all, func(s *series) bool { return s.name == m.name })
	switch {
	case i < 0:
		return append(all, &series{metric: m, wanted: wanted})
	case len(wanted) == 0 || len(all[i].wanted) == 0:
		all[i].wanted = nil
	default:
		all[i].wanted = slices.Concat(all[i].wanted, wanted)
	}
	return all
}

// goesBy follows PCP's rule that an instance also goes by its first word, so that
// "5" is "5 minute".
func goesBy(instance, name string) bool {
	first, _, _ := strings.Cut(instance, " ")
	return name == instance || name == first
}

func (m metric) lacks(wanted []string) []string {
	have := slices.Collect(maps.Values(m.instances))
	return slices.DeleteFunc(slices.Clone(wanted), func(name string) bool {
		return slices.ContainsFunc(have, func(instance string) bool { return goesBy(instance, name) })
	})
}

func (s *series) wants(instance string) bool {
	return len(s.wanted) == 0 || slices.ContainsFunc(s.wanted, func(name string) bool { return goesBy(instance, name) })
}

// appendValues adds the series' part of a result, in order of instance.
func (s *series) appendValues(ctx context.Context, d daemon, values []Value, result pmcd.Result, elapsed float64) ([]Value, error) {
	now := result.Values[s.ID]
	ids := slices.Sorted(maps.Keys(now))
	if slices.ContainsFunc(ids, func(id uint32) bool { _, named := s.instances[id]; return !named }) {
		instances, err := d.Instances(ctx, s.Domain)
		if err != nil && !refused(err) {
			return nil, err
		}
		s.instances = instances
	}
	for _, id := range ids {
		instance, named := s.instances[id]
		value := s.Type.Float(now[id])
		if s.Counter {
			value = s.growth(id, now[id]) / elapsed
		}
		if named && s.wants(instance) && !math.IsNaN(value) && !math.IsInf(value, 0) {
			values = append(values, Value{s.name, instance, value})
		}
	}
	s.before = now
	return values, nil
}

// growth returns how far a counter has moved, or NaN if it is new or went back.
func (s *series) growth(id uint32, now pmcd.Value) float64 {
	before, known := s.before[id]
	switch grown := s.Type.Float(now) - s.Type.Float(before); {
	case !known || grown < 0:
		return math.NaN()
	case s.Type == pmcd.Int64 || s.Type == pmcd.Uint64:
		return float64(now.Bits - before.Bits) // exact, where floats of the two are not
	default:
		return grown
	}
}
