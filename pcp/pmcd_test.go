package pcp_test

import (
	"context"
	"math"
	"net"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/pcptest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/pcp"
)

func dial(t *testing.T, d *pcptest.Daemon, options pcp.Options) *pcp.Meter {
	t.Helper()
	meter, err := pcp.Dial(t.Context(), d.Addr, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { meter.Close() })
	return meter
}

// readAfter waits long enough for the test's steps to be a plausible power.
func readAfter(t *testing.T, meter *pcp.Meter) pcp.Reading {
	t.Helper()
	time.Sleep(100 * time.Millisecond)
	reading, err := meter.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return reading
}

// xeon is a two-socket node whose counters the test sets by hand.
type xeon struct {
	t   *testing.T
	dir string
}

func newXeon(t *testing.T) xeon {
	x := xeon{t, fakesys.New(t, fakesys.Xeon).Dir()}
	x.set("1000", "2000", "3000", "4000")
	return x
}

func (x xeon) file(zone int) string {
	name := []string{"intel-rapl:0", "intel-rapl:0:0", "intel-rapl:1", "intel-rapl:1:0"}[zone]
	return filepath.Join(x.dir, "class/powercap", name, "energy_uj")
}

func (x xeon) set(joules ...string) {
	for zone, count := range joules {
		os.Remove(x.file(zone))
		if err := os.WriteFile(x.file(zone), []byte(count+"000000\n"), 0o644); err != nil {
			x.t.Fatal(err)
		}
	}
}

func TestDenkiUnderEachOfItsNames(t *testing.T) {
	for _, name := range []string{"denki.rapl.rate", "denki.rapl", "denki.rapl.sysfs"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := newXeon(t)
			meter := dial(t, pcptest.Start(t, pcptest.Options{Sysfs: node.dir, RAPLMetric: name}), pcp.Options{Power: true})
			node.set("1008", "2001", "3006", "4002")
			got := readAfter(t, meter)
			want := []pcp.Zone{{"package-0", 8e6}, {"package-0/dram", 1e6}, {"package-1", 6e6}, {"package-1/dram", 2e6}}
			if !slices.Equal(got.Zones, want) || got.Gap != "" {
				t.Errorf("read %+v, want 17 J in %v", got, want)
			}
			if domains := meter.Domains(); !slices.Equal(domains, []string{"package", "dram"}) {
				t.Errorf("domains are %v", domains)
			}
		})
	}
}

func TestDenkiOnEachLayout(t *testing.T) {
	for tree, want := range map[string]string{
		fakesys.Xeon:           "package-0 package-0/dram package-1 package-1/dram",
		fakesys.Haswell:        "package-0 package-0/dram",
		fakesys.Laptop:         "package-0",
		fakesys.Epyc:           "package-0 package-1",
		fakesys.SapphireRapids: "misses a package or a die (it has 0-dram, 0-package-0, 1-psys)",
		fakesys.CascadeLake:    "misses a package or a die",
	} {
		t.Run(tree, func(t *testing.T) {
			t.Parallel()
			machine := fakesys.New(t, tree).Animate()
			machine.SetDemand(50, 10)
			meter, err := pcp.Dial(t.Context(), pcptest.Start(t, pcptest.Options{Sysfs: machine.Dir()}).Addr, pcp.Options{Power: true})
			if err != nil {
				if !strings.Contains(err.Error(), want) {
					t.Fatalf("got %v, want %s", err, want)
				}
				return
			}
			defer meter.Close()
			var zones []string
			for tries := 0; zones == nil && tries < 200; tries++ {
				for _, zone := range readAfter(t, meter).Zones {
					zones = append(zones, zone.Name)
				}
			}
			if got := strings.Join(zones, " "); got != want {
				t.Errorf("zones are %q, want %q", got, want)
			}
		})
	}
}

func TestUnreadableCounters(t *testing.T) {
	t.Parallel()
	node := newXeon(t)
	os.Remove(node.file(2))
	daemon := pcptest.Start(t, pcptest.Options{Sysfs: node.dir})
	if _, err := pcp.Dial(t.Context(), daemon.Addr, pcp.Options{Power: true}); err == nil || !strings.Contains(err.Error(), "-U root") {
		t.Fatalf("a counter that reads 0 gave %v", err)
	}

	node.set("1000", "2000", "3000", "4000")
	meter := dial(t, daemon, pcp.Options{Power: true})
	node.set("1008", "2001")
	os.Remove(node.file(2))
	if got := readAfter(t, meter); !strings.Contains(got.Gap, "package-1 has not moved") || got.Zones != nil {
		t.Errorf("a counter that repeats its last value gave %+v", got)
	}
}

func TestPmcdRestarts(t *testing.T) {
	t.Parallel()
	node := newXeon(t)
	daemon := pcptest.Start(t, pcptest.Options{Sysfs: node.dir})
	meter := dial(t, daemon, pcp.Options{Power: true, Metrics: []pcp.Metric{{Name: "hinv.ncpu"}, {Name: "kernel.all.cpu.idle"}}})
	daemon.Stop()
	for range 2 {
		if _, err := meter.Read(t.Context()); err == nil || !strings.Contains(err.Error(), daemon.Addr) {
			t.Fatalf("a stopped pmcd gave %v", err)
		}
	}
	daemon.Restart()
	node.set("1500", "2100", "3500", "4100")
	first := readAfter(t, meter)
	if first.Gap == "" || len(first.Values) != 1 {
		t.Errorf("the first reading is %+v, want a gap and no rate", first)
	}
	node.set("1505", "2101", "3505", "4101")
	if got := readAfter(t, meter); len(got.Zones) != 4 || got.Zones[0].Microjoules != 5e6 || len(got.Values) != 2 || got.Start != first.End {
		t.Errorf("the second reading is %+v, want 5 J in package 0 and a rate from %v", got, first.End)
	}
}

func TestFurtherMetrics(t *testing.T) {
	t.Parallel()
	var metrics []pcp.Metric
	for _, text := range []string{
		"kernel.all.load[5]", "kernel.all.load[15,99]", "kernel.all.cpu", "kernel.all.uptime", "hinv.ncpu",
		"mem.physmem", "no.such.metric", "kernel.uname.release",
	} {
		metric, err := pcp.ParseMetric(text)
		if err != nil {
			t.Fatal(err)
		}
		metrics = append(metrics, metric)
	}
	meter := dial(t, pcptest.Start(t, pcptest.Options{}), pcp.Options{Metrics: metrics})
	wantWarnings := []string{
		"kernel.all.load[99] is not logged: no such instance",
		"no.such.metric is not logged: no such metric",
		"kernel.uname.release is not logged: its values are not numbers",
	}
	if got := meter.Warnings(); !slices.Equal(got, wantWarnings) {
		t.Errorf("warnings are %q, want %q", got, wantWarnings)
	}

	time.Sleep(time.Second)
	got := map[string]float64{}
	for _, value := range readAfter(t, meter).Values {
		got[value.Metric+"/"+value.Instance] = value.Value
	}
	for key, want := range map[string]bool{"5 minute": true, "15 minute": true, "1 minute": false} {
		if load, found := got["kernel.all.load/"+key]; found != want || load < 0 || load > 1e4 {
			t.Errorf("the %s load is %v, logged: %v", key, load, found)
		}
	}
	if got["mem.physmem/"] < 1e5 || got["kernel.all.uptime/"] < 1 {
		t.Errorf("memory is %v KiB and uptime %v s", got["mem.physmem/"], got["kernel.all.uptime/"])
	}
	var milliseconds float64
	for _, state := range []string{"user", "nice", "sys", "idle", "wait.total", "intr"} {
		milliseconds += got["kernel.all.cpu."+state+"/"]
	}
	if cpus := got["hinv.ncpu/"]; math.Abs(milliseconds/1000/cpus-1) > 0.7 {
		t.Errorf("%v CPUs spend %v ms a second", cpus, milliseconds)
	}
}

func TestNodesThatCannotBeMeasured(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	web := httptest.NewServer(nil)
	defer web.Close()
	for _, test := range []struct {
		address  string
		patience time.Duration
		want     string
	}{
		{pcptest.Start(t, pcptest.Options{}).Addr, time.Minute, "no RAPL metrics: install"},
		{pcptest.Start(t, pcptest.Options{Access: "disallow * : all;"}).Addr, time.Minute, "[access] section"},
		{silent.Addr().String(), time.Second, "hangs"},
		{testenv.FreeAddress(t), time.Minute, "start pmcd"},
		{web.Listener.Addr().String(), 50 * time.Millisecond, "no answer from pmcd"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), test.patience)
		if _, err := pcp.Dial(ctx, test.address, pcp.Options{Power: true}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("got %v, want %q", err, test.want)
		}
		cancel()
	}
}
