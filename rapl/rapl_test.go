package rapl_test

import (
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

func newMeter(t *testing.T, fsys rapl.FS) *rapl.Meter {
	t.Helper()
	meter, err := rapl.NewMeter(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return meter
}

func readAfter(meter *rapl.Meter, d time.Duration) ([]rapl.Energy, error) {
	time.Sleep(d)
	return meter.Read()
}

func TestEveryLayoutAddsUpThroughItsWraps(t *testing.T) {
	for tree, want := range map[string]string{
		fakesys.Xeon:           "package-0 package-0/dram package-1 package-1/dram",
		fakesys.SapphireRapids: "package-0 package-0/dram package-1 package-1/dram psys",
		fakesys.Epyc:           "package-0 package-0/core package-1 package-1/core",
		fakesys.Threadripper:   "package-0-die-0",
		fakesys.Laptop:         "package-0 package-0/core package-0/uncore psys",
		fakesys.Haswell:        "package-0 package-0/core package-0/dram package-0/uncore",
		fakesys.CascadeLake: "package-0-die-0 package-0-die-0/dram package-0-die-1 package-0-die-1/dram " +
			"package-1-die-0 package-1-die-0/dram package-1-die-1 package-1-die-1/dram",
	} {
		t.Run(tree, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				machine := fakesys.New(t, tree)
				machine.SetDemand(700, 90)
				meter := newMeter(t, machine)
				var total units.Joules
				var names []string
				for range 110 {
					zones, err := readAfter(meter, time.Minute)
					if err != nil {
						t.Fatal(err)
					}
					total, names = total+rapl.Total(zones), nil
					for _, zone := range zones {
						names = append(names, zone.Zone)
					}
				}
				if got := strings.Join(names, " "); got != want || math.Abs(float64(total-machine.Joules())) > 0.001 {
					t.Errorf("read %v from %q, want %v from %q", total, got, machine.Joules(), want)
				}
			})
		})
	}
}

func TestFaultsGiveAGapAndAReason(t *testing.T) {
	for name, c := range map[string]struct {
		begin  func(*fakesys.Machine) (end func())
		reason string
	}{
		"reset": {func(m *fakesys.Machine) func() { m.Reset("package-0"); return func() {} }, "package-0: its counter was reset"},
		"stuck": {func(m *fakesys.Machine) func() {
			m.Stick("package-1/dram", true)
			return func() { m.Stick("package-1/dram", false) }
		}, "package-1/dram: its counter is stuck"},
		"vanished":   {func(m *fakesys.Machine) func() { return m.Unplug("package-1") }, "package-1"},
		"unreadable": {func(m *fakesys.Machine) func() { m.Deny(true); return func() { m.Deny(false) } }, "permission denied"},
		"two laps":   {func(*fakesys.Machine) func() { time.Sleep(time.Hour); return func() {} }, "wrapped twice"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				machine := fakesys.New(t, fakesys.Xeon)
				meter := newMeter(t, machine)
				if _, err := readAfter(meter, time.Second); err != nil {
					t.Fatal(err)
				}
				end := c.begin(machine)
				_, err := readAfter(meter, time.Second)
				if err == nil || !strings.Contains(err.Error(), c.reason) {
					t.Errorf("the fault gave %v, want %q", err, c.reason)
				}
				for second := range 8 {
					time.Sleep(500 * time.Millisecond)
					if second == 3 {
						end()
					}
					var zones []rapl.Energy
					if zones, err = readAfter(meter, 500*time.Millisecond); err == nil && math.Abs(float64(rapl.Total(zones)-48)) > 0.001 {
						t.Errorf("second %d reads %v, want 48 J or a gap", second, rapl.Total(zones))
					}
				}
				if err != nil {
					t.Errorf("after the fault: %v", err)
				}
			})
		})
	}
}

func TestASlowCounterKeepsItsIntervalOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Xeon)
		machine.Stick("package-0/dram", true) // It has never moved, so it is left out.
		meter := newMeter(t, machine)
		machine.Stick("package-1", true)
		if _, err := readAfter(meter, 250*time.Millisecond); !errors.Is(err, rapl.ErrTooSoon) {
			t.Fatalf("got %v", err)
		}
		machine.Stick("package-1", false)
		if zones, err := readAfter(meter, 250*time.Millisecond); err != nil || len(zones) != 3 || zones[0].Joules != 10 {
			t.Errorf("read %v, %v; want three zones and 10 J in the first", zones, err)
		}
	})
}

func TestAWrapWithNoRangeIsAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Xeon)
		if err := os.Remove(filepath.Join(machine.Dir(), "class/powercap/intel-rapl:1/max_energy_range_uj")); err != nil {
			t.Fatal(err)
		}
		if _, err := readAfter(newMeter(t, machine), 3*time.Second); err == nil || !strings.Contains(err.Error(), "range is unknown") {
			t.Errorf("got %v", err)
		}
		meter := newMeter(t, machine)
		machine.SetDemand(2, 1)
		if _, err := readAfter(meter, 2*time.Minute); err == nil || !strings.Contains(err.Error(), "wrapped twice") {
			t.Errorf("a long wait gave %v", err)
		}
	})
}

func TestEachObstacleHasItsOwnError(t *testing.T) {
	denied, hidden := fakesys.New(t, fakesys.Laptop), fakesys.New(t, fakesys.Laptop)
	denied.Deny(true)
	hidden.Hide()
	for want, fsys := range map[error]rapl.FS{rapl.ErrAbsent: rapl.Dir(t.TempDir()), rapl.ErrUnreadable: denied, rapl.ErrHidden: hidden} {
		if _, err := rapl.NewMeter(fsys); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

// refusing is a tree in which every file of some name fails to be read.
type refusing struct {
	rapl.FS
	file string
	err  error
}

func (r refusing) Read(path string) (string, error) {
	if filepath.Base(path) == r.file {
		return "", &fs.PathError{Op: "open", Path: "/host/sys/" + path, Err: r.err}
	}
	return r.FS.Read(path)
}

func TestARemedyFitsItsCause(t *testing.T) {
	const chmod = "chmod a+r /host/sys/class/powercap/intel-rapl:*/energy_uj /host/sys/class/powercap/intel-rapl:*/max_energy_range_uj"
	machine := fakesys.New(t, fakesys.Xeon)
	for fsys, want := range map[refusing]bool{
		{machine, "energy_uj", fs.ErrPermission}:           true,
		{machine, "max_energy_range_uj", fs.ErrPermission}: true,
		{machine, "energy_uj", fs.ErrInvalid}:              false,
	} {
		_, err := rapl.NewMeter(fsys)
		if !errors.Is(err, rapl.ErrUnreadable) || !strings.Contains(err.Error(), ":0/"+fsys.file) || strings.Contains(err.Error(), chmod) != want {
			t.Errorf("%v for %s gave %v", fsys.err, fsys.file, err)
		}
	}
}

func TestAPackageThatComesOnlineIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		machine := fakesys.New(t, fakesys.Xeon)
		machine.SetDemand(120, 20)
		plug := machine.Unplug("package-1")
		meter := newMeter(t, machine)
		for second, want := range []units.Joules{70, 0, 140, 140} {
			if second == 1 {
				plug()
			}
			if zones, err := readAfter(meter, time.Second); math.Abs(float64(rapl.Total(zones)-want)) > 0.001 || (err != nil) != (want == 0) {
				t.Errorf("second %d reads %v, %v; want %v", second, rapl.Total(zones), err, want)
			}
		}
	})
}

func firstZone(t *testing.T, fsys rapl.FS) rapl.Zone {
	t.Helper()
	zones, err := rapl.Zones(fsys)
	if err != nil {
		t.Fatal(err)
	}
	return zones[0]
}

func TestLimitsNeverMeetTheKernelsTruncation(t *testing.T) {
	machine := fakesys.New(t, fakesys.Xeon)
	zone := firstZone(t, machine)
	for asked, want := range map[units.Watts]units.Watts{100.1: 100, 5000: 4095.875, 0.0001: 0.125} {
		if err := zone.SetLimit(rapl.LimitOf(asked)); err != nil || machine.Limit(zone.Name).Watts() != want {
			t.Errorf("%g W became %+v, %v; want %g W", asked, machine.Limit(zone.Name), err, want)
		}
	}
	err := zone.SetLimit(rapl.Limit{Microwatts: 5000e6, Enabled: true})
	if !errors.Is(err, rapl.ErrRefused) || !strings.Contains(err.Error(), "904 W read back") {
		t.Errorf("a limit that was cut short gave %v", err)
	}
}

func TestLimitsThatCannotBeSet(t *testing.T) {
	locked, denied := fakesys.New(t, fakesys.Xeon), fakesys.New(t, fakesys.Xeon)
	locked.Lock()
	denied.Deny(true)
	for want, fsys := range map[string]rapl.FS{"BIOS": locked, "as root": denied, "offers none": fakesys.New(t, fakesys.Epyc)} {
		zone := firstZone(t, fsys)
		for _, err := range []error{zone.CheckWritable(), zone.SetLimit(rapl.LimitOf(50))} {
			if !errors.Is(err, rapl.ErrRefused) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want a refusal with %q", err, want)
			}
		}
	}
}

func TestALimitIsPutBackWhateverItsFileHolds(t *testing.T) {
	for _, held := range []string{"", "60125000\n0\n", "105000000\n", "34090000000000\n"} {
		dir := fakesys.New(t, fakesys.Xeon).Dir()
		zone, path := firstZone(t, rapl.Dir(dir)), filepath.Join(dir, "class/powercap/intel-rapl:0/constraint_0_power_limit_uw")
		if err := os.WriteFile(path, []byte(held), 0o600); err != nil {
			t.Fatal(err)
		}
		err := zone.SetLimit(rapl.LimitOf(105))
		if text, _ := os.ReadFile(path); err != nil || string(text) != "105000000\n" {
			t.Errorf("%q became %q, %v", held, text, err)
		}
	}
}
