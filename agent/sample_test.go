package agent_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

func (r *rig) allSamples() (samples []agent.Sample) {
	for seq, more := uint64(0), true; more; seq = samples[len(samples)-1].Seq {
		page, _ := r.Samples(r.t.Context(), seq, false)
		samples, more = append(samples, page.Samples...), page.More
	}
	return samples
}

func TestAnHourOfSamplesIsKeptAndBalances(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.settings.Interval = 5
		r.machine.SetDemand(150, 20)
		r.start()
		time.Sleep(61 * time.Minute)
		samples := r.allSamples()
		if span := samples[len(samples)-1].End - samples[0].Start; span < 3600 || span > 3610 {
			t.Errorf("the samples span %v", span)
		}
		for i, s := range samples[1:] {
			before := samples[i]
			if s.Seq != before.Seq+1 || s.Start != before.End || !near(s.Watts, 170) || !near(s.Total, before.Total+s.Joules) || !near(s.Idle+s.Other, s.Joules) {
				t.Fatalf("%+v follows %+v", s, before)
			}
		}
	})
}

func TestAGapHasAReasonAndNoFigure(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start()
		time.Sleep(2500 * time.Millisecond)
		r.machine.Reset("package-0")
		time.Sleep(3 * time.Second)
		gaps := 0
		for _, s := range r.allSamples() {
			if s.Gap != "" && s.Joules == 0 {
				gaps++
			} else if !near(s.Watts, 48) {
				t.Errorf("a sample is %+v", s)
			}
		}
		if gaps != 1 {
			t.Errorf("there are %d gaps", gaps)
		}
	})
}

// slowFS delays the reads of one package's counter.
type slowFS struct {
	rapl.FS
	delay *atomic.Int64
}

func (s slowFS) Read(path string) (string, error) {
	if strings.HasSuffix(path, ":1/energy_uj") {
		time.Sleep(time.Duration(s.delay.Swap(0)))
	}
	return s.FS.Read(path)
}

func TestASlowMeterMakesNoSpikeAndHoldsUpNoCaller(t *testing.T) {
	for delay, wantGaps := range map[time.Duration]bool{300 * time.Millisecond: false, 2 * time.Second: false, 20 * time.Second: true} {
		inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
			r.machine.SetDemand(70, 10)
			fsys := slowFS{r.machine, new(atomic.Int64)}
			var err error
			if r.Agent, err = agent.Start(t.Context(), r.settings, agent.Options{Role: agent.Observer, Sysfs: fsys}); err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			time.Sleep(2500 * time.Millisecond)
			fsys.delay.Store(int64(delay))
			for range 3 {
				asked := time.Now()
				if _, err := r.Samples(t.Context(), 0, true); err != nil || time.Since(asked) > 2*time.Second {
					t.Errorf("a fresh page took %v: %v", time.Since(asked), err)
				}
			}
			time.Sleep(30 * time.Second)
			samples, gaps := r.allSamples(), false
			for i, s := range samples {
				if gaps = gaps || s.Gap != ""; s.Gap == "" && !near(s.Watts, 80) || i > 0 && s.Start != samples[i-1].End {
					t.Errorf("a read of %v gave %+v", delay, s)
				}
			}
			if gaps != wantGaps || r.node().Gap != "" {
				t.Errorf("after a read of %v, gaps is %t and the node is %+v", delay, gaps, r.node())
			}
		})
	}
}

func TestALatePackageRaisesPowerAndIdle(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		plug := r.machine.Unplug("package-1")
		r.start()
		time.Sleep(5 * time.Second)
		plug()
		time.Sleep(5 * time.Second)
		if samples := r.allSamples(); !near(samples[len(samples)-1].Watts, 48) || r.node().Idle < 28 {
			t.Errorf("the node is %+v, and its last sample %+v", r.node(), samples[len(samples)-1])
		}
	})
}

func TestCallersCannotSampleFasterThan10Hz(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.start()
		var callers sync.WaitGroup
		for i := range 10 {
			callers.Go(func() {
				for range 5 {
					time.Sleep(time.Duration(i+1) * time.Millisecond)
					asked := r.node().Now
					if page, _ := r.Samples(t.Context(), 0, true); page.Samples[len(page.Samples)-1].End < asked {
						t.Errorf("a fresh page ends before %f", asked)
					}
				}
			})
		}
		callers.Wait()
		for _, s := range r.allSamples() {
			if s.End-s.Start < 0.0999 {
				t.Errorf("a sample lasts %g s", s.End-s.Start)
			}
		}
	})
}

func TestWhereTheWattsComeFrom(t *testing.T) {
	for tree, want := range map[string]units.Watts{
		fakesys.Xeon: 282, fakesys.SapphireRapids: 944, fakesys.CascadeLake: 844, fakesys.Haswell: 96.6, fakesys.Laptop: 200, fakesys.Epyc: 0,
	} {
		inBubble(t, tree, func(t *testing.T, r *rig) {
			r.machine.SetDemand(8, 2)
			node := r.start().node()
			if want == 0 && (node.Watts != 0 || node.WattsFrom != agent.FromNowhere) {
				t.Errorf("%s is %+v, want no watts", tree, node)
			}
			if want > 0 && (node.Max != want || node.WattsFrom != agent.FromLimits || !near(node.Watts, want-r.machine.Watts())) {
				t.Errorf("%s is %+v, want a maximum of %v", tree, node, want)
			}
		})
	}
}

func TestABusyStartIsNotTakenForIdle(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		r.machine.SetDemand(200, 20)
		if node := r.start().node(); node.Idle != 56.4 || node.IdleFrom != agent.FromEstimate {
			t.Errorf("at full load the node is %+v", node)
		}
		r.machine.SetDemand(40, 5)
		time.Sleep(5 * time.Second)
		if node := r.node(); node.Idle != 45 || node.IdleFrom != agent.FromLowest || node.Watts != 237 {
			t.Errorf("at rest the node is %+v", node)
		}
	})
}

func TestARunningAgentTakesUpACalibration(t *testing.T) {
	inBubble(t, fakesys.Epyc, func(t *testing.T, r *rig) {
		r.role = agent.Daemon
		r.start()
		calibrate := func(full units.Watts) error {
			r.machine.SetDemand(90, 0)
			_, err := agent.Calibrate(t.Context(), r.settings, agent.Options{Sysfs: r.machine}, 2*time.Second, func(ctx context.Context) error {
				r.machine.SetDemand(full, 0)
				<-ctx.Done()
				return nil
			}, t.Output())
			time.Sleep(2 * time.Second)
			return err
		}
		if err := calibrate(400); err != nil {
			t.Fatal(err)
		}
		if err := calibrate(91); err == nil {
			t.Error("a load that drew nothing passed for a calibration")
		}
		if node := r.node(); node.Idle != 90 || node.Watts != 310 || node.WattsFrom != agent.FromCalibration {
			t.Errorf("the node is %+v", node)
		}
	})
}

func TestAMeterThatAppearsLateReplacesTheEstimate(t *testing.T) {
	inBubble(t, fakesys.Xeon, func(t *testing.T, r *rig) {
		zones := filepath.Join(r.machine.Dir(), "class/powercap")
		if err := os.Rename(zones, zones+".unloaded"); err != nil {
			t.Fatal(err)
		}
		if node := r.start().node(); node.Source != "model" || node.CanCap {
			t.Fatalf("with no driver, the node is %+v", node)
		}
		if err := os.Rename(zones+".unloaded", zones); err != nil {
			t.Fatal(err)
		}
		time.Sleep(5 * time.Second)
		if node := r.node(); node.Source != "rapl" || node.Idle > 48 {
			t.Errorf("with the driver loaded, the node is %+v", node)
		}
		r.setCap(agent.CapRequest{Watts: 100})
		r.wantCapped(true, "then")
	})
}
