package pcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

// source is a set of metrics that holds a node's RAPL counters.
type source struct {
	// metric has the packages. dram is set where DRAM is a metric apart.
	metric, dram string
	// joules is the unit of the counters, which PCP does not declare.
	joules float64
	// wraps is set where the counters are the hardware's own, of 32 bits.
	wraps bool
	plan  func(context.Context, daemon, source, snapshot) (*raplMeter, error)
}

const hwcounters = "perfevent.hwcounters."

// sources is in order of preference. perfevent's older family has DRAM too, but
// scales it by the package's unit, which is wrong on most servers.
var sources = []source{
	{
		metric: hwcounters + "rapl__RAPL_ENERGY_PKG.value", dram: hwcounters + "rapl__RAPL_ENERGY_DRAM.value",
		joules: 0x1p-32, plan: planPerfevent,
	},
	{metric: "denki.rapl.sysfs", joules: 1, wraps: true, plan: planDenki}, // PCP 6.3.7 and later
	{metric: "denki.rapl", joules: 1, wraps: true, plan: planDenki},       // 6.1.1 to 6.3.6
	{metric: "denki.rapl.rate", joules: 1, wraps: true, plan: planDenki},  // up to 6.1.0; not a rate
	{metric: "denki.rapl.msr", joules: 1, wraps: true, plan: planDenki},
	{metric: hwcounters + "RAPL_PACKAGE_ENERGY.value", joules: 1e-3, wraps: true, plan: planPerfevent},
}

// isPower reports whether a metric is one that a node's energy is taken from.
func isPower(name string) bool {
	return slices.ContainsFunc(sources, func(s source) bool { return name == s.metric || name == s.dram })
}

// unmeasurable says why a node that answers cannot be measured.
type unmeasurable string

func (u unmeasurable) Error() string { return string(u) }

func unmeasurablef(format string, args ...any) error {
	return unmeasurable(fmt.Sprintf(format, args...))
}

// snapshot is a metric's present values, by the names of their instances.
type snapshot struct {
	metric
	values map[string]pmcd.Value
	ids    map[string]uint32
}

// takeSnapshot returns an empty one if the node does not have the metric.
func takeSnapshot(ctx context.Context, d daemon, name string) (snapshot, error) {
	m, err := lookUp(ctx, d, name)
	var result pmcd.Result
	if err == nil {
		result, err = d.Fetch(ctx, m.ID)
	}
	if err != nil && !refused(err) {
		return snapshot{}, err
	}
	s := snapshot{m, map[string]pmcd.Value{}, map[string]uint32{}}
	for id, value := range result.Values[m.ID] {
		s.values[m.instances[id]], s.ids[m.instances[id]] = value, id
	}
	return s, nil
}

// findRAPL returns a meter on the first source that covers the whole node.
func findRAPL(ctx context.Context, d daemon) (*raplMeter, error) {
	var reasons []string
	for _, source := range sources {
		packages, err := takeSnapshot(ctx, d, source.metric)
		if err != nil {
			return nil, err
		}
		if len(packages.values) == 0 {
			continue
		}
		meter, err := source.plan(ctx, d, source, packages)
		if err == nil {
			meter.instances = len(packages.values)
			return meter, nil
		} else if !errors.As(err, new(unmeasurable)) {
			return nil, err
		}
		reasons = append(reasons, source.metric+" "+err.Error())
	}
	if len(reasons) == 0 {
		return nil, unmeasurable("it has no RAPL metrics: install PCP's denki or perfevent agent on the node, or run the power agent there")
	}
	return nil, unmeasurable(strings.Join(reasons, "; "))
}

// raplMeter turns the counters of a node's packages and DRAM into energy.
type raplMeter struct {
	counters []*counter
	// instances is how many the packages' metric had when the counters were picked.
	instances int
	// repeats are pairs of instances that were taken to be one counter.
	repeats [][2]uint32
}

// add makes an instance one of the zones.
func (r *raplMeter) add(zone string, source source, from snapshot, instance string) error {
	if from.values[instance].Bits == 0 {
		return unmeasurablef("reads 0 for %s, as it does when it may not read the counter: start that PCP agent with -U root", zone)
	}
	r.counters = append(r.counters, &counter{
		zone: zone, metric: from.ID, instance: from.ids[instance], joules: source.joules, wraps: source.wraps,
	})
	slices.SortFunc(r.counters, func(a, b *counter) int { return strings.Compare(a.zone, b.zone) })
	return nil
}

func (r *raplMeter) domains() []string {
	if slices.ContainsFunc(r.counters, (*counter).isDRAM) {
		return []string{"package", "dram"}
	}
	return []string{"package"}
}

// advance returns each zone's energy since the last result, or why it is unknown.
func (r *raplMeter) advance(result pmcd.Result, elapsed float64) (zones []Zone, gap string) {
	for _, c := range r.counters {
		microjoules, why := c.advance(result, elapsed)
		if zones = append(zones, Zone{c.zone, microjoules}); why != "" && gap == "" {
			gap = "the counter of " + c.zone + " " + why
		}
	}
	if gap != "" {
		return nil, gap
	}
	return zones, ""
}
