package agent_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/units"
)

func TestACapHoldsTheTotalOnEveryLayout(t *testing.T) {
	for tree, limit := range map[string]units.Watts{
		fakesys.Xeon: 150, fakesys.SapphireRapids: 400, fakesys.CascadeLake: 333.3, fakesys.Haswell: 70, fakesys.Laptop: 25,
	} {
		t.Run(tree, func(t *testing.T) {
			inBubble(t, tree, func(t *testing.T, r *rig) {
				r.machine.SetDemand(600, 30)
				uncapped := r.machine.Watts()
				if granted := r.start().setCap(agent.CapRequest{Watts: limit}); granted.Watts != limit {
					t.Errorf("granted %+v", granted)
				}
				if mean := r.meanOver(10 * time.Second); mean > limit || mean < limit-3 {
					t.Errorf("the node drew %v under a cap of %v", mean, limit)
				}
				page, _ := r.Samples(t.Context(), 5, false)
				if s := page.Samples[0]; s.Cap != limit || !s.Throttled {
					t.Errorf("a sample is %+v", s)
				}
				if err := r.Release(t.Context(), agent.Claim{}); err != nil || r.machine.Watts() != uncapped {
					t.Errorf("after the release the node draws %v, want %v: %v", r.machine.Watts(), uncapped, err)
				}
			})
		})
	}
}

func TestTheMeanHoldsHoweverDRAMMoves(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start().setCap(agent.CapRequest{Watts: 160, Lease: 3600})
		random := rand.New(rand.NewPCG(1, 2))
		before, start := r.machine.Joules(), time.Now()
		for range 20 {
			r.machine.SetDemand(210, units.Watts(5+55*random.Float64()))
			time.Sleep(time.Duration(random.IntN(20_000)) * time.Millisecond)
		}
		if mean := (r.machine.Joules() - before).Per(units.SecondsOf(time.Since(start))); mean > 160 || mean < 140 {
			t.Errorf("the mean is %v under a cap of 160 W", mean)
		}
		// A step up is paid back within seconds.
		r.machine.SetDemand(210, 5)
		time.Sleep(time.Minute)
		r.machine.SetDemand(210, 40)
		if mean := r.meanOver(8 * time.Second); mean > 160 {
			t.Errorf("after a step the mean is %v", mean)
		}
	})
}

func TestCapsAreClampedToTheHardware(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start()
		for _, c := range []struct {
			request      agent.CapRequest
			limit, total units.Watts
		}{
			{agent.CapRequest{Watts: 1}, 10.5, 29.4},
			{agent.CapRequest{Watts: 10_000}, 105, 282},
			{agent.CapRequest{Percent: 50}, 52.5, 113.4},
			{agent.CapRequest{Percent: 12.5}, 13.125, 34.7},
		} {
			granted := r.setCap(c.request)
			if got := r.machine.Limit("package-1").Watts(); got != c.limit || granted.Limits["package-1"] != got || !near(granted.Watts, c.total) {
				t.Errorf("%+v wrote %g W and granted %+v; want %g W and %g W", c.request, got, granted, c.limit, c.total)
			}
		}
	})
}

func TestALeaseLapsesUnlessRenewed(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(_ *testing.T, r *rig) {
		r.start()
		for range 3 {
			r.setCap(agent.CapRequest{Claim: agent.Claim{Holder: "a", Seq: 1}, Watts: 120, Lease: 5})
			time.Sleep(4900 * time.Millisecond)
			r.wantCapped(true, "within the lease")
		}
		time.Sleep(200 * time.Millisecond)
		r.wantCapped(false, "after the lease")
		r.setCap(agent.CapRequest{Claim: agent.Claim{Holder: "b", Seq: 1}, Watts: 120})
		r.Close()
		r.wantCapped(false, "after the agent stopped")
	})
}

func TestAHoldCapOutlastsLeaseRestartAndReboot(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start().setCap(agent.CapRequest{Claim: agent.Claim{Holder: "a", Seq: 1}, Watts: 120, Lease: 1, OnExpiry: agent.Hold})
		time.Sleep(time.Minute)
		r.Close()
		r.wantCapped(true, "with the agent stopped")
		_, err := r.start().SetCap(t.Context(), agent.CapRequest{Claim: agent.Claim{Holder: "b", Seq: 9}, Watts: 200})
		if status(err) != 409 || r.node().Max != 282 {
			t.Errorf("another run got %v from %+v", err, r.node())
		}
		r.Close()

		r.reboot().start().wantCapped(true, "after a reboot")
		if err := r.Release(t.Context(), agent.Claim{}); err != nil {
			t.Error(err)
		}
		r.wantCapped(false, "after the operator's release")
	})
}

func TestWhoMayOrder(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start()
		const release, restart = 0, -1
		for i, step := range []struct {
			holder string
			seq    uint64
			watts  units.Watts
			status int
			then   units.Watts
		}{
			{"a", 5, 120, 200, 120},
			{"a", 5, 120, 200, 120}, // a renewal
			{"a", 4, 200, 409, 120},
			{"a", 5, 200, 409, 120},
			{"a", 4, release, 409, 120},
			{"b", 9, 200, 409, 120},
			{"b", 9, release, 409, 120},
			{"a", 6, 130, 200, 130},
			{"", 0, restart, 200, 0},
			{"a", 5, 120, 409, 0},
			{"a", 6, 130, 200, 130},
			{"a", 6, release, 200, 0},
			{"a", 6, release, 200, 0},
			{"a", 6, 130, 409, 0}, // a renewal that the release overtook
			{"b", 1, 140, 200, 140},
			{"", 0, 100, 200, 100},
			{"b", 2, 150, 409, 100},
			{"", 0, release, 200, 0},
			{"b", 2, 150, 200, 150},
		} {
			var err error
			switch claim := (agent.Claim{Holder: step.holder, Seq: step.seq}); step.watts {
			case restart:
				err = r.Close()
				r.start()
			case release:
				err = r.Release(t.Context(), claim)
			default:
				_, err = r.SetCap(t.Context(), agent.CapRequest{Claim: claim, Watts: step.watts})
			}
			var then units.Watts
			if c := r.node().Cap; c != nil {
				then = c.Watts
			}
			if status(err) != step.status || then != step.then {
				t.Fatalf("step %d, %+v: got %v and a cap of %v", i, step, err, then)
			}
			r.wantCapped(then > 0, "after a step")
		}
		_, err := r.SetCap(t.Context(), agent.CapRequest{Claim: agent.Claim{Holder: "c"}, Watts: 99})
		if err == nil || !strings.Contains(err.Error(), "held by b") {
			t.Errorf("a second run is told %v", err)
		}
	})
}

func TestNodesThatCannotCapSaySo(t *testing.T) {
	for name, c := range map[string]struct {
		tree, reason string
		prepare      func(*rig)
	}{
		"AMD":          {fakesys.Epyc, "offers none", func(*rig) {}},
		"locked":       {fakesys.Xeon, "BIOS", func(r *rig) { r.machine.Lock() }},
		"locked later": {fakesys.Xeon, "BIOS", func(r *rig) { r.start().machine.Lock() }},
		"model":        {fakesys.Xeon, "estimated", func(r *rig) { r.settings.Source = "model" }},
		"second agent": {fakesys.Xeon, "another agent", func(r *rig) { r.start().Agent = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, c.tree, func(t *testing.T, r *rig) {
				if c.prepare(r); r.Agent == nil {
					r.start()
				}
				_, err := r.SetCap(t.Context(), agent.CapRequest{Watts: 100})
				if node := r.node(); status(err) != 422 || node.CanCap || node.Cap != nil || !strings.Contains(node.CannotCap, c.reason) {
					t.Errorf("got %v from %+v", err, node)
				}
			})
		})
	}
}

func TestNothingIsWrittenUnlessTheOriginalsAreSaved(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		if err := os.Mkdir(filepath.Join(r.start().settings.StateDir, ".limits.json.new"), 0o755); err != nil {
			t.Fatal(err)
		}
		if _, err := r.SetCap(t.Context(), agent.CapRequest{Watts: 100}); err == nil || !strings.Contains(err.Error(), "cannot be saved") {
			t.Errorf("got %v", err)
		}
		time.Sleep(5 * time.Second)
		r.wantCapped(false, "with nowhere to save")
	})
}

func TestACapSurvivesFirmwareAndHotplug(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.machine.SetDemand(210, 10)
		r.start().setCap(agent.CapRequest{Watts: 120, Lease: 600})
		if err := r.machine.Write("class/powercap/intel-rapl:0/constraint_0_power_limit_uw", "99000000"); err != nil {
			t.Fatal(err)
		}
		plug := r.machine.Unplug("package-1")
		time.Sleep(3 * time.Second)
		plug()
		time.Sleep(3 * time.Second)
		if mean := r.meanOver(5 * time.Second); mean > 120 {
			t.Errorf("the node draws %v", mean)
		}
		r.Close()
		r.wantCapped(false, "after the agent stopped")
	})
}

func TestAPackageThatComesOnlineIsCapped(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.machine.SetDemand(210, 10)
		plug := r.machine.Unplug("package-1")
		request := agent.CapRequest{Watts: 100, Lease: 600}
		r.start().setCap(request)
		plug()
		if granted := r.setCap(request); len(granted.Limits) != 2 || r.machine.Watts() > 110 {
			t.Errorf("granted %+v, and the node draws %v", granted, r.machine.Watts())
		}
		time.Sleep(3 * time.Second)
		if mean := r.meanOver(5 * time.Second); mean > 100 || r.node().Max != 282 {
			t.Errorf("the node draws %v, and is %+v", mean, r.node())
		}
	})
}

func TestTheHighestCapSlowsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		tree           string
		limit          string
		packages, dram units.Watts
		most           float64
	}{
		"a limit above the rating": {fakesys.Xeon, "150000000", 300, 10, 150},
		"a limit below the rating": {fakesys.Xeon, "80000000", 300, 10, 80},
		"no limit":                 {fakesys.Haswell, "3409250000", 130, 0, 3409.25},
		"DRAM above its rating":    {fakesys.Xeon, "105000000", 300, 90, 105},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, c.tree, func(t *testing.T, r *rig) {
				if err := r.machine.Write("class/powercap/intel-rapl:0/constraint_0_power_limit_uw", c.limit); err != nil {
					t.Fatal(err)
				}
				r.machine.SetDemand(c.packages, c.dram)
				free := r.machine.Watts()
				r.start().meanOver(3 * time.Second)
				for _, watts := range []units.Watts{r.node().MaxCap, 10_000} {
					r.setCap(agent.CapRequest{Watts: watts})
					if mean, limit := r.meanOver(5*time.Second), r.machine.Limit("package-0"); !near(mean, free) || float64(limit.Watts()) > c.most {
						t.Errorf("under %v the node draws %v of %v, with a limit of %v", watts, mean, free, limit.Watts())
					}
				}
			})
		})
	}
}

func TestUnmovingCountersDoNotStopCapping(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.machine.SetDemand(0, 0)
		r.start().setCap(agent.CapRequest{Watts: 120})
		time.Sleep(3 * time.Second)
		if got := r.machine.Limit("package-0").Watts(); got != 44.25 || !strings.Contains(r.node().Gap, "stuck") {
			t.Errorf("the limit is %v, and the node %+v", got, r.node())
		}
	})
}

func TestStateFromANewerVersionIsRefused(t *testing.T) {
	r := newRig(t, fakesys.Xeon)
	if err := os.WriteFile(filepath.Join(r.settings.StateDir, "limits.json"), []byte(`{"format": 2}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if _, err := agent.Start(t.Context(), r.settings, agent.Options{}); err == nil || !strings.Contains(err.Error(), "newer Rheostat") {
		t.Errorf("got %v", err)
	}
}
