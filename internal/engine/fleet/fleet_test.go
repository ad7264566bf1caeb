package fleet

import (
	"context"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/pcptest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func TestSamplesAreContiguousAndKeepTheAgentsEnergy(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	if unmeasured := r.open(nil, nodeAt("n", h.settings.Listen)); unmeasured != nil || len(eventtest.All[scheduler.Sample](r)) == 0 {
		t.Fatalf("Wait returned %v after %v", unmeasured, eventtest.All[scheduler.Sample](r))
	}
	h.machine.SetDemand(150, 20)
	testenv.Await(t, "samples", func() bool { return len(eventtest.All[scheduler.Sample](r)) > 5 })
	asked := r.run.Now()
	r.flush()
	if err := r.Close(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	events := eventtest.All[scheduler.Event](r)
	if first, ok := events[0].(scheduler.Metered); !ok || !first.CanCap || first.Watts != 252 {
		t.Errorf("the first event is %+v", events[0])
	}
	samples := eventtest.All[scheduler.Sample](r)
	if last := samples[len(samples)-1]; gapsIn(t, samples) > 0 || last.End < asked || samples[0].Start < 0 {
		t.Errorf("flushed at %v: %+v", asked, samples)
	}
	page, _ := h.Samples(t.Context(), r.node("n").timeline.seq-uint64(len(samples)-1), false)
	for i, s := range samples[1:] {
		length, own := s.End-s.Start, page.Samples[i]
		if math.Abs(float64(s.Watts.Over(length)-own.Joules)) > 1e-9 || math.Abs(float64(s.Other.Over(length)-own.Other)) > 1e-9 {
			t.Errorf("%+v stands for %+v", s, own)
		}
	}
}

func TestWaitNamesEachUnmeasuredNodeWithItsRemedy(t *testing.T) {
	t.Parallel()
	good, foreign, stuck, r := newHost(t), newHost(t), newHost(t), newRig(t, "run")
	foreign.settings.Token = "another"
	if err := foreign.Reload(foreign.settings); err != nil {
		t.Fatal(err)
	}
	stuck.machine.Stick("package-0", true)
	testenv.Await(t, "a gap", func() bool { node, _ := stuck.Node(t.Context()); return node.Gap != "" })
	odd := nodeAt("odd", good.settings.Listen)
	odd.Attributes[portAttribute] = "http"
	unmeasured := r.open(nil, nodeAt("good", good.settings.Listen), nodeAt("foreign", foreign.settings.Listen), odd,
		nodeAt("stuck", stuck.settings.Listen), nodeAt("absent", closedPort(t)), nodeAt("mute", listen(t).Addr().String()))
	want := []Unmeasured{
		{"absent", "start 'rheostat agent"}, {"foreign", "agents.token_file"}, {"mute", "can reach it"}, {"odd", "rheostat_port"}, {"stuck", "stuck"},
	}
	if !slices.EqualFunc(unmeasured, want, func(got, want Unmeasured) bool {
		return got.Node == want.Node && strings.Contains(got.Reason, want.Reason)
	}) {
		t.Errorf("got %+v", unmeasured)
	}
	stuck.machine.Stick("package-0", false)
	eventtest.Await(r, func(s scheduler.Sample) bool { return s.Node == "stuck" })
}

func TestACapIsKeptThroughAnAgentsRestartAndReleased(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	r.config.Capper.Lease = 3000
	r.open(nil, nodeAt("n", h.settings.Listen))
	r.Cap([]scheduler.CapOrder{{Node: "n", Seq: 1, Percent: 50}, {Node: "n", Seq: 2}, {Node: "n", Seq: 3, Watts: 120}, {Node: "x", Seq: 4, Watts: 1}})
	if one, two, three := r.result(1), r.result(2), r.result(3); one.Watts < 105 || two.Watts != 0 || two.Err != "" || three.Watts != 120 || r.result(4).Err == "" {
		t.Errorf("the results are %+v", eventtest.All[scheduler.CapResult](r))
	}
	h.stop()
	eventtest.Await(r, func(scheduler.Silent) bool { return true })
	h.start()
	testenv.Await(t, "a cap", h.capped)
	r.flush()
	if gaps := gapsIn(t, eventtest.All[scheduler.Sample](r)); gaps != 1 {
		t.Errorf("the restart left %d gaps", gaps)
	}
	if err := r.Close(t.Context(), true); err != nil || h.capped() {
		t.Errorf("after Close the limit is %+v: %v", h.machine.Limit("package-0"), err)
	}
}

// cappedFor returns a run whose first order has capped the node "n" at 120 W.
func cappedFor(t *testing.T, lease units.Seconds) (*host, *rig) {
	t.Helper()
	h, r := newHost(t), newRig(t, "run")
	r.config.Capper.Lease = lease
	r.open(nil, nodeAt("n", h.settings.Listen))
	r.Cap([]scheduler.CapOrder{{Node: "n", Seq: 1, Watts: 120}})
	r.result(1)
	return h, r
}

func TestALeaseIsRenewedAndItsLossReported(t *testing.T) {
	t.Parallel()
	h, r := cappedFor(t, 1.5)
	later := r.run.Now() + 2
	eventtest.Await(r, func(s scheduler.Sample) bool { return s.Start > later && s.Cap == 120 })
	h.stop()
	eventtest.Await(r, func(e scheduler.CapResult) bool { return e.Seq == 1 && e.Err != "" })
}

func TestALeaseFollowsTheBudget(t *testing.T) {
	t.Parallel()
	h, r := cappedFor(t, 3000)
	for _, want := range []string{agent.Drain, agent.Restore} {
		r.SetBudgeted(want == agent.Drain)
		testenv.Await(t, want, func() bool { node, _ := h.Node(t.Context()); return node.Cap.Request.OnExpiry == want })
	}
}

func TestTheCoreHearsOfACapThatTheOperatorReplaced(t *testing.T) {
	t.Parallel()
	h, r := cappedFor(t, 3000)
	if _, err := h.SetCap(t.Context(), agent.CapRequest{Watts: 200}); err != nil {
		t.Fatal(err)
	}
	eventtest.Await(r, func(s scheduler.Sample) bool { return s.Cap == 200 })
	eventtest.Await(r, func(e scheduler.CapResult) bool { return strings.Contains(e.Err, "held by the operator") })
}

func TestACapThatCannotBeReleasedIsNamed(t *testing.T) {
	t.Parallel()
	h, r := cappedFor(t, 3000)
	h.stop()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := r.Close(ctx, true); err == nil || !strings.Contains(err.Error(), "cap of n could not be released") {
		t.Errorf("Close returned %v", err)
	}
}

func TestASecondRunIsToldWhoHoldsTheNode(t *testing.T) {
	t.Parallel()
	h, first, second := newHost(t), newRig(t, "first"), newRig(t, "second")
	for _, r := range []*rig{first, second} {
		r.open(nil, nodeAt("n", h.settings.Listen))
		r.Cap([]scheduler.CapOrder{{Node: "n", Seq: 1, Watts: 120}})
		r.result(1)
	}
	if got := second.result(1).Err; !strings.Contains(got, "held by first") {
		t.Errorf("the second run is told %q", got)
	}
	if err := second.Close(t.Context(), true); err != nil || !h.capped() {
		t.Errorf("the second run's end gave %v and left %+v", err, h.machine.Limit("package-0"))
	}
}

// task runs a short process as an attempt, and says that it used some CPU time.
func task(t *testing.T, key string, started func(string, int, []string), exited func(string, units.Seconds)) {
	cmd := exec.Command("true")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	started(key, cmd.Process.Pid, nil)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	exited(key, 0.02)
}

func TestAResumedRunBackFillsAndTakesOverItsCap(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	node := nodeAt("n", h.settings.Listen)
	r.open(nil, node)
	r.SetBudgeted(true)
	r.Cap([]scheduler.CapOrder{{Node: "n", Seq: 7, Watts: 120}})
	r.result(7)
	if err := r.Close(t.Context(), false); err != nil {
		t.Fatal(err)
	}
	before := eventtest.All[scheduler.Sample](r)
	attempt := scheduler.AttemptID{Task: 3, Try: 1}
	task(t, r.run.Key(attempt), h.TaskStarted, h.TaskExited)
	for range 4 {
		_, _ = h.Samples(t.Context(), 0, true)
	}

	r.run.Resumed = true
	r.open(map[string]units.Seconds{"n": before[len(before)-1].End}, node)
	r.flush()
	samples, spent := eventtest.All[scheduler.Sample](r), eventtest.All[scheduler.Spent](r)
	if gapsIn(t, samples) > 0 || len(samples) < len(before)+4 || len(spent) != 1 || spent[0].Attempt != attempt || spent[0].Joules <= 0 {
		t.Errorf("posted %d samples after %d, with %d gaps, and %+v", len(samples), len(before), gapsIn(t, samples), spent)
	}
	if err := r.Close(t.Context(), true); err != nil || h.capped() {
		t.Errorf("the resumed run's end gave %v and left %+v", err, h.machine.Limit("package-0"))
	}
}

func TestALocalRunEstimatesWhatItCannotReadAndAttributesShortTasks(t *testing.T) {
	t.Parallel()
	machine, r := fakesys.New(t, fakesys.Laptop), newRig(t, "run")
	machine.Hide()
	r.config.Master, r.config.Local.Sysfs, r.config.Local.StateDir = "local", machine.Dir(), t.TempDir()
	r.open(nil, scheduler.NodeInfo{Name: "here", Host: "localhost"})
	short, unseen := scheduler.AttemptID{Task: 1, Try: 1}, scheduler.AttemptID{Task: 2, Try: 1}
	task(t, r.run.Key(short), r.Started, r.Exited)
	r.Ended(short, "here", r.run.Now())
	r.Ended(unseen, "here", r.run.Now())
	r.flush()
	warnings, spent := eventtest.All[scheduler.Warning](r), eventtest.All[scheduler.Spent](r)
	if len(warnings) != 2 || !strings.Contains(warnings[0].Message, "estimated") || !strings.Contains(warnings[1].Message, "task 2") {
		t.Errorf("the warnings are %+v", warnings)
	}
	if len(spent) != 1 || spent[0].Attempt != short || eventtest.All[scheduler.Sample](r)[0].Source != scheduler.SourceModel {
		t.Errorf("posted %+v", spent)
	}
}

func TestANodeWithOnlyPCPIsMeasured(t *testing.T) {
	t.Parallel()
	machine, r := fakesys.New(t, fakesys.Xeon).Animate(), newRig(t, "run")
	machine.SetDemand(150, 30)
	pmcd := pcptest.Start(t, pcptest.Options{Sysfs: machine.Dir()})
	r.config.PCP.Power, r.config.PCP.Port, r.config.PCP.Metrics = true, pmcd.Port, []string{"hinv.ncpu"}
	r.open(nil, nodeAt("n", closedPort(t)))
	eventtest.Await(r, func(s scheduler.Sample) bool {
		listed := slices.ContainsFunc(s.Metrics, func(m scheduler.Metric) bool { return m.Name == "hinv.ncpu" && m.Value >= 1 })
		return listed && s.Source == scheduler.SourcePCP && math.Abs(float64(s.Watts-180)) < 9
	})
	if meter := eventtest.All[scheduler.Metered](r)[0]; meter.CanCap || len(meter.Domains) != 2 {
		t.Errorf("the node is %+v", meter)
	}
	pmcd.Stop()
	eventtest.Await(r, func(scheduler.Silent) bool { return true })
}

func TestASlowPmcdMakesNoSpikeAndAHungOneIsNamed(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	h.stop()
	h.machine.Animate().SetDemand(70, 10)
	pmcd := pcptest.Start(t, pcptest.Options{Sysfs: h.machine.Dir()})
	h.settings.Source, h.settings.PMCD = "pcp", pmcd.Addr
	h.start()
	r.open(nil, nodeAt("n", h.settings.Listen))
	thaw := pmcd.Freeze()
	time.Sleep(2500 * time.Millisecond)
	thaw()
	thawed := r.run.Now()
	eventtest.Await(r, func(s scheduler.Sample) bool { return s.Start > thawed })
	for _, s := range eventtest.All[scheduler.Sample](r) {
		// The stand-in's counters lag on a busy machine. A spike would be twice the power.
		if s.Watts < 50 || s.Watts > 110 {
			t.Errorf("80 W reads as %+v", s)
		}
	}

	pmcd.Freeze()
	r.flush()
	eventtest.Await(r, func(s scheduler.Silent) bool { return strings.Contains(s.Reason, "hangs") })
	for _, s := range eventtest.All[scheduler.Silent](r) {
		if strings.Contains(s.Reason, "power agent") {
			t.Errorf("the agent is blamed: %s", s.Reason)
		}
	}
}

func TestProbe(t *testing.T) {
	t.Parallel()
	h, r := newHost(t), newRig(t, "run")
	found, err := Probe(t.Context(), r.config, nodeAt("n", h.settings.Listen))
	if err != nil || found.Source != scheduler.SourceRAPL || found.TokenExposed || math.Abs(float64(found.Skew)) > float64(found.RoundTrip)+0.1 {
		t.Errorf("found %+v, %v", found, err)
	}
	d, _ := newDialer(r.config)
	if !d.exposesToken("node7") || d.exposesToken("::1") {
		t.Error("the token is exposed to a host that is not loopback, and to no other")
	}
}
