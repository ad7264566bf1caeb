package pcp

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

const (
	denki      = "denki.rapl"
	perfPKG    = hwcounters + "rapl__RAPL_ENERGY_PKG.value"
	perfDRAM   = hwcounters + "rapl__RAPL_ENERGY_DRAM.value"
	numaNodes  = "hinv.map.cpu_node"
	cpuVendors = "hinv.cpu.vendor"
)

// node stands in for pmcd where a test needs real hardware or control of time.
type node struct {
	// Metrics and instances are numbered by their places in names.
	names        []string
	values       map[string]map[string]pmcd.Value
	clock, local time.Time
	changed      bool
}

func newNode() *node {
	return &node{values: map[string]map[string]pmcd.Value{}, clock: time.Unix(1e9, 0), local: time.Unix(2e9, 0)}
}

// set takes a metric's values as "INSTANCE=VALUE ...", in joules for RAPL.
func (n *node) set(metric, values string) *node {
	n.values[metric] = map[string]pmcd.Value{}
	for pair := range strings.FieldsSeq(values) {
		instance, text, _ := strings.Cut(pair, "=")
		number, _ := strconv.ParseFloat(text, 64)
		if i := slices.IndexFunc(sources, func(s source) bool { return s.metric == metric || s.dram == metric }); i >= 0 {
			number /= sources[i].joules
		}
		if metric != cpuVendors {
			text = ""
		}
		n.values[metric][instance] = pmcd.Value{Bits: uint64(number), Text: text}
	}
	return n
}

func (n *node) id(name string) uint32 {
	if !slices.Contains(n.names, name) {
		n.names = append(n.names, name)
	}
	return uint32(slices.Index(n.names, name))
}

func (n *node) Leaves(_ context.Context, name string) ([]string, error) { return []string{name}, nil }
func (n *node) Close() error                                            { return nil }

func (n *node) Describe(_ context.Context, name string) (pmcd.Desc, error) {
	if n.values[name] == nil {
		return pmcd.Desc{}, pmcd.UnknownName
	}
	return pmcd.Desc{ID: n.id(name), Domain: n.id(name), Type: pmcd.Uint64, Counter: true}, nil
}

func (n *node) Instances(_ context.Context, domain uint32) (map[uint32]string, error) {
	names := map[uint32]string{}
	for _, instance := range slices.Sorted(maps.Keys(n.values[n.names[domain]])) {
		names[n.id(instance)] = instance
	}
	return names, nil
}

func (n *node) Fetch(_ context.Context, ids ...uint32) (pmcd.Result, error) {
	result := pmcd.Result{Time: n.clock, Values: map[uint32]map[uint32]pmcd.Value{}, AgentsChanged: n.changed}
	for _, id := range ids {
		result.Values[id] = map[uint32]pmcd.Value{}
		for instance, value := range n.values[n.names[id]] {
			result.Values[id][n.id(instance)] = value
		}
	}
	n.changed = false
	return result, nil
}

func (n *node) meter(t *testing.T, options Options) (*Meter, error) {
	m := &Meter{options: options, now: func() time.Time { return n.local }}
	m.dial = func(context.Context) (daemon, error) { return n, nil }
	return m, m.start(t.Context())
}

func (n *node) read(t *testing.T, m *Meter, after time.Duration) Reading {
	t.Helper()
	n.clock, n.local = n.clock.Add(after), n.local.Add(after)
	reading, err := m.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

func joules(r Reading) string {
	var parts []string
	for _, zone := range r.Zones {
		parts = append(parts, fmt.Sprint(float64(zone.Microjoules)/1e6))
	}
	return strings.Join(parts, " ") + r.Gap
}

// Each step is a second later, and gives the package's and DRAM's counters, then
// the joules expected of them or part of the reason for a gap.
func TestCounters(t *testing.T) {
	for name, steps := range map[string][]string{
		"an Intel package wraps": {"262000 5:", "262080 6:80 1", "16 7:79.329 1"},
		"an AMD package wraps":   {"65000 5:", "65280 6:280 1", "27 7:279.611 1"},
		"Xeon DRAM wraps":        {"100 65670:", "200 65700:100 30", "300 17:100 30"},
		"older DRAM wraps":       {"100 65490:", "200 65520:100 30", "300 17:100 29.611"},
		"either range fits":      {"100 65300:", "200 65500:100 200", "300 10:went back", "400 20:100 10"},
		"a reset":                {"9000 5:", "9080 6:80 1", "12 7:went back", "92 8:80 1"},
		"a jump":                 {"9000 5:", "19000 6:jumped", "19080 7:80 1"},
		"a package sticks":       {"100 5:", "180 6:80 1", "180 7:not moved", "340 8:only just moved", "420 9:80 1"},
		"DRAM sticks":            {"100 5:", "180 15:80 10", "260 15:not moved", "340 35:only just moved", "420 45:80 10"},
		"DRAM draws under 1 W":   {"100 5:", "110 6:10 1", "120 6:10 0", "130 6:10 0", "140 7:10 1"},
		"a zone goes":            {"100 5:", "180:has gone", "260 7:only once", "340 8:80 1"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode()
			var m *Meter
			for _, step := range steps {
				counters, want, _ := strings.Cut(step, ":")
				n.set(denki, "package-0="+strings.Replace(counters, " ", " dram=", 1))
				if m == nil {
					m, _ = n.meter(t, Options{Power: true})
				} else if r := n.read(t, m, time.Second); joules(r) != want && !strings.Contains(r.Gap, want) {
					t.Fatalf("%s gave %s", step, joules(r))
				}
			}
		})
	}
}

func TestChangesOnTheNodeAreGaps(t *testing.T) {
	n := newNode().set(denki, "package-0=100 dram=5")
	m, _ := n.meter(t, Options{Power: true})
	for _, step := range []struct {
		counters string
		after    time.Duration
		restart  bool
		want     string
	}{
		{"package-0=900 dram=9", 5 * time.Minute, false, "wrapped unseen"},
		{"package-0=950 dram=10", time.Second, true, "started or stopped"},
		{"package-0=990", time.Second, false, "now measures [package]"},
		{"package-0=1010 dram=12", time.Second, false, "only once"},
		{"package-0=1030 dram=13", time.Second, false, "20 1"},
		{"0-package-0=1050 0-dram=14 1-package-1=5", time.Second, false, "new counter"},
		{"0-package-0=1070 0-dram=15 1-package-1=35", time.Second, false, "only once"},
		{"0-package-0=1090 0-dram=16 1-package-1=65", time.Second, false, "20 1 30"},
		{"0-package-0=1110 0-dram=17", time.Second, true, "started or stopped"},
		{"0-package-0=1130 0-dram=18", time.Second, false, "now measures only 2"},
	} {
		n.set(denki, step.counters).changed = step.restart
		if got := joules(n.read(t, m, step.after)); !strings.Contains(got, step.want) {
			t.Fatalf("%+v gave %s", step, got)
		}
	}
}

func TestWhichCountersAreAdded(t *testing.T) {
	const twoNodes, oneNode = "cpu0=0 cpu1=1 cpu2=0 cpu10=1", "cpu0=0 cpu1=0 cpu2=0 cpu10=0"
	for name, test := range map[string]struct {
		node *node
		want string
	}{
		"every CPU repeats its package": {
			newNode().set(numaNodes, twoNodes).set(perfPKG, "cpu0=9000 cpu1=7000 cpu2=8999 cpu10=6998").set(perfDRAM, "cpu0=9 cpu1=8 cpu2=9 cpu10=8"),
			"[package-0 package-0/dram package-1 package-1/dram]",
		},
		"two sockets in one NUMA node": {newNode().set(numaNodes, oneNode).set(perfPKG, "cpu0=9000 cpu1=7000 cpu2=9001"), "[package-0 package-1]"},
		"one socket in two NUMA nodes": {newNode().set(numaNodes, twoNodes).set(perfPKG, "cpu0=900000 cpu1=899998"), "[package-0]"},
		"too early to tell":            {newNode().set(numaNodes, twoNodes).set(perfPKG, "cpu0=500 cpu1=495"), "try again in a few minutes"},
		"DRAM of one socket only":      {newNode().set(perfPKG, "cpu0=9000 cpu1=7000").set(perfDRAM, "cpu0=9"), "no DRAM counter for cpu1"},
		"the older family":             {newNode().set(hwcounters+"RAPL_PACKAGE_ENERGY.value", "cpu0=9000 cpu8=7000"), "[package-0 package-1]"},
		"two views of one meter": {
			newNode().set("denki.rapl.sysfs", "package-0=9 core=4").set("denki.rapl.msr", "package_energy=9 dram_energy=3"), "[package-0]",
		},
		"registers alone": {
			newNode().set("denki.rapl.sysfs", "").set("denki.rapl.msr", "package_energy=9 cores_energy=5 dram_energy=3"), "[package-0 package-0/dram]",
		},
		"psys in the only place": {newNode().set(denki, "psys=9"), "misses a package"},
		"AMD's mirrored dies":    {newNode().set(cpuVendors, "cpu0=AuthenticAMD").set(denki, "package-0-die-0=9"), "[package-0-die-0]"},
		"one of Intel's dies":    {newNode().set(cpuVendors, "cpu0=GenuineIntel").set(denki, "package-0-die-0=9"), "misses a package or a die"},
		"a mirror hides a socket": {
			newNode().set(cpuVendors, "cpu0=AuthenticAMD").set(denki, "0-package-0-die-0=9 1-package-0-die-1=9"), "misses a package",
		},
		"perfevent cannot read": {newNode().set(perfPKG, "cpu0=0").set(denki, "package-0=9 dram=2"), "[package-0 package-0/dram]"},
	} {
		m, err := test.node.meter(t, Options{Power: true})
		got := fmt.Sprint(err)
		if err == nil {
			var zones []string
			for _, c := range m.rapl.counters {
				zones = append(zones, c.zone)
			}
			got = fmt.Sprint(zones)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestPackagesTakenForRepeatsAreToldApart(t *testing.T) {
	n := newNode().set(perfPKG, "cpu0=9000 cpu1=9000")
	m, _ := n.meter(t, Options{Power: true})
	for _, step := range [][2]string{
		{"cpu0=9040.5 cpu1=9040.5", "40.5"}, {"cpu0=9300 cpu1=9080", "seemed to share"},
		{"cpu0=9500 cpu1=9120", "only once"}, {"cpu0=9700 cpu1=9160", "200 40"},
	} {
		if got := joules(n.set(perfPKG, step[0]).read(t, m, time.Second)); !strings.Contains(got, step[1]) {
			t.Fatalf("%s gave %s, want %s", step[0], got, step[1])
		}
	}
}

func TestRatesOfFurtherCounters(t *testing.T) {
	n := newNode().set("disk.dev.read", "sda=100")
	m, _ := n.meter(t, Options{Metrics: []Metric{{Name: "disk.dev.read"}}})
	for _, step := range [][2]string{
		{"sda=150 sdb=7", "[{disk.dev.read sda 25}]"}, {"sda=3 sdb=9", "[{disk.dev.read sdb 1}]"},
	} {
		if got := fmt.Sprint(n.set("disk.dev.read", step[0]).read(t, m, 2*time.Second).Values); got != step[1] {
			t.Errorf("%s gave %s, want %s", step[0], got, step[1])
		}
	}
}

func TestIntervalsFollowTheNodesClockWithinReason(t *testing.T) {
	var m Meter
	at := func(seconds float64) time.Time { return time.UnixMilli(int64(seconds * 1000)) }
	m.interval(at(500), at(9.9), at(10.1))
	for _, step := range []struct{ stamp, sent, received, start, end float64 }{
		{501, 10.9, 11.75, 10, 11},       // a slow answer
		{9000, 12, 12.25, 11, 12.25},     // its clock is set forward
		{100, 13.25, 13.5, 12.25, 13.25}, // and back
	} {
		if got := m.interval(at(step.stamp), at(step.sent), at(step.received)); !got.Start.Equal(at(step.start)) || !got.End.Equal(at(step.end)) {
			t.Errorf("%+v gave %v to %v", step, got.Start, got.End)
		}
	}
}
