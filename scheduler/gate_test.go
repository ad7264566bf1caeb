package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/coretest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// site is a governed cluster whose nodes idle at 50 W, and draw 250 W with a job. Their
// lowest cap is 100 W. Caps and closures take a second.
type site struct {
	*scheduler.Core
	config  scheduler.Config
	now     units.Seconds
	nodes   []string
	caps    map[string]units.Watts
	jobs    map[string]string
	closure scheduler.Closure
	waiting bool
	drained []string
	wanted  string
	next    []scheduler.Event
	journal []scheduler.Record
}

func newSite(t testing.TB, nodes int, canCap bool, config scheduler.Config) *site {
	var err error
	if config.Capper, _, err = schedulers.NewCapper("share", schedulers.CapperOptions{}); err != nil {
		t.Fatal(err)
	}
	config.Policy, _, _ = schedulers.NewPolicy("first-fit")
	config.Inventory, config.Governing, config.Margin = true, &scheduler.Governing{Lead: 20}, 1
	s := &site{Core: scheduler.New(config), config: config, caps: map[string]units.Watts{}, jobs: map[string]string{}}
	for i := range nodes {
		info := coretest.Node(fmt.Sprint("n", i), 8, 0)
		info.Attributes, s.nodes = map[string]string{"rack": fmt.Sprint(i / 2)}, append(s.nodes, info.Name)
		s.next = append(s.next, scheduler.NodeUp{NodeInfo: info},
			scheduler.Metered{Node: info.Name, Meter: scheduler.Meter{Idle: 50, Max: 250, Watts: 200, CanCap: canCap, MinCap: 100}})
	}
	s.next = append(s.next, scheduler.Connected{})
	s.pass(5)
	return s
}

func budget(steps ...scheduler.BudgetStep) scheduler.Config {
	return scheduler.Config{Budgets: []scheduler.Budget{{Steps: steps}}}
}

func (s *site) most(node string) units.Watts {
	if s.caps[node] > 0 {
		return s.caps[node]
	}
	return 250
}

func (s *site) isOpen(node string) bool { return !slices.Contains(s.closure.Nodes, node) }

// worst is what the nodes would draw if jobs began on all that are open.
func (s *site) worst() (watts units.Watts) {
	for _, node := range s.nodes {
		if s.isOpen(node) || s.jobs[node] != "" {
			watts += s.most(node)
		} else {
			watts += 50
		}
	}
	return watts
}

func (s *site) start(node string) {
	s.jobs[node] = fmt.Sprint(node, "@", s.now)
	s.next = append(s.next, scheduler.Foreign{Task: workload.Task{Name: "job", Job: s.jobs[node], CPU: 8}, Nodes: []string{node}})
}

func (s *site) end(node string) {
	s.next = append(s.next, scheduler.ForeignEnded{Job: s.jobs[node], State: scheduler.Finished})
	delete(s.jobs, node)
}

func (s *site) pass(seconds int) {
	for range seconds {
		s.now++
		access := scheduler.Access{Seq: s.closure.Seq, Nodes: map[string]scheduler.NodeAccess{}, Waiting: s.waiting}
		for _, node := range s.nodes {
			access.Nodes[node] = scheduler.NodeAccess{Closed: !s.isOpen(node), Barred: slices.Contains(s.drained, node), Wanted: node == s.wanted}
			sample := scheduler.Sample{Node: node, Start: s.now - 1, End: s.now, Watts: 50, Cap: s.caps[node]}
			if s.jobs[node] != "" {
				sample.Watts = s.most(node)
			}
			s.next = append(s.next, sample)
		}
		s.next = append(s.next, access)
		for events := s.next; len(events) > 0; {
			for _, event := range events {
				s.Handle(s.now, event)
			}
			orders := s.Decide(s.now)
			s.journal, s.next, events = append(s.journal, orders.Records...), nil, nil
			for _, o := range orders.Caps {
				s.caps[o.Node], events = o.Watts, append(events, scheduler.CapResult{Node: o.Node, Seq: o.Seq, Watts: o.Watts})
			}
			if orders.Closure != nil {
				s.closure = *orders.Closure
			}
		}
	}
}

func TestNodesAreClosedOnlyWhereCapsCannotKeepTheBudget(t *testing.T) {
	racks := scheduler.Config{Budgets: []scheduler.Budget{{Name: "r", Where: map[string]string{"rack": "1"}, Steps: []scheduler.BudgetStep{{Watts: 160}}}}}
	slowly := budget(scheduler.BudgetStep{Watts: 450})
	slowly.MaxSlowdown = 1.2 // This takes 166 W.
	for name, c := range map[string]struct {
		config scheduler.Config
		canCap bool
		closed string
	}{
		"no budget":      {scheduler.Config{}, true, "[]"},
		"caps fit":       {budget(scheduler.BudgetStep{Watts: 400}), true, "[]"},
		"caps do not":    {budget(scheduler.BudgetStep{Watts: 390}), true, "[n3]"},
		"no caps":        {budget(scheduler.BudgetStep{Watts: 700}), false, "[n2 n3]"},
		"a rack":         {racks, true, "[n3]"},
		"max_slowdown":   {slowly, true, "[n2 n3]"},
		"a cut is near":  {budget(scheduler.BudgetStep{Watts: 900}, scheduler.BudgetStep{At: 20, Watts: 390}), true, "[n3]"},
		"a cut is later": {budget(scheduler.BudgetStep{Watts: 900}, scheduler.BudgetStep{At: 60, Watts: 390}), true, "[]"},
	} {
		if s := newSite(t, 4, c.canCap, c.config); fmt.Sprint(s.closure.Nodes) != c.closed || name == "no budget" && len(s.caps) > 0 {
			t.Errorf("%s: %v are closed, want %s; the caps are %v", name, s.closure.Nodes, c.closed, s.caps)
		}
	}
}

func TestAJobMayStartOnAnyOpenNodeAtAnyTime(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var steps []scheduler.BudgetStep
		for i := range 8 {
			steps = append(steps, scheduler.BudgetStep{At: units.Seconds(40 * i), Watts: units.Watts(520 + random.IntN(1000))})
		}
		s, jobs := newSite(t, 6, seed%4 > 0, budget(steps...)), 0
		for ends := map[string]units.Seconds{}; s.now < 320; s.pass(1) {
			if s.worst() > s.Budget("") {
				t.Fatalf("seed %d, %v: the nodes could draw %v of %v", seed, s.now, s.worst(), s.Budget(""))
			}
			for _, node := range s.nodes {
				if s.jobs[node] != "" && s.now >= ends[node] {
					s.end(node)
				} else if s.jobs[node] == "" && s.isOpen(node) && random.IntN(3) == 0 {
					s.start(node)
					ends[node], jobs = s.now+units.Seconds(1+random.IntN(15)), jobs+1
				}
			}
		}
		if jobs < 30 {
			t.Errorf("seed %d: only %d jobs ran", seed, jobs)
		}
	}
}

func TestNoNodeIsClosedForEverWhileJobsWait(t *testing.T) {
	s := newSite(t, 4, true, budget(scheduler.BudgetStep{Watts: 260}))
	if s.pass(200); !s.isOpen("n0") {
		t.Error("nodes took turns though no job waits")
	}
	opened := map[string]bool{}
	for s.waiting = true; s.now < 500; s.pass(1) {
		for _, node := range s.nodes {
			opened[node] = opened[node] || s.isOpen(node)
		}
	}
	if fmt.Sprint(opened) != "map[n0:true n1:true n2:true n3:true]" {
		t.Errorf("the turns were %v", opened)
	}

	config := budget(scheduler.BudgetStep{Watts: 450})
	config.MaxSlowdown = 1.2
	s = newSite(t, 4, true, config)
	s.waiting = true
	if s.pass(70); len(s.closure.Nodes) > 0 {
		t.Error("max_slowdown holds back for ever a job that needs every node")
	}
}

func TestOneBusyNodeDrainsForAClosedOneThatAJobNeeds(t *testing.T) {
	for wanted, opens := range map[string]bool{"n3": true, "": false} {
		s, opened := newSite(t, 4, true, budget(scheduler.BudgetStep{Watts: 390})), false
		for s.waiting, s.wanted = true, wanted; s.now < 200 && !opened; s.pass(1) {
			for _, node := range s.nodes {
				if s.jobs[node] != "" && int(s.now)%50 == 0 {
					s.end(node)
				}
				if s.jobs[node] == "" && s.isOpen(node) {
					s.start(node)
				}
			}
			if opened = s.isOpen("n3"); s.worst() > 390 || len(s.closure.Nodes) > 2 {
				t.Fatalf("at %v the nodes could draw %v, and %v are closed", s.now, s.worst(), s.closure.Nodes)
			}
		}
		if opened != opens {
			t.Errorf("with %q wanted, %v are closed at %v", wanted, s.closure.Nodes, s.now)
		}
	}
}

func TestDrainedNodesAreClosedFirstAndStaySo(t *testing.T) {
	s := newSite(t, 4, true, budget(scheduler.BudgetStep{Watts: 390}))
	s.drained = []string{"n0", "n1"}
	s.pass(5)
	settled := s.closure
	if s.pass(100); len(settled.Nodes) != 1 || !slices.Contains(s.drained, settled.Nodes[0]) || s.closure.Seq != settled.Seq {
		t.Errorf("%v is followed by %v", settled, s.closure)
	}
}

func TestARestartLeavesOpenNodesOpen(t *testing.T) {
	s := newSite(t, 4, true, budget(scheduler.BudgetStep{Watts: 390}))
	var err error
	s.config.Capper, _, _ = schedulers.NewCapper("share", schedulers.CapperOptions{})
	if s.Core, err = scheduler.Restore(s.config, slices.Values(s.journal)); err != nil {
		t.Fatal(err)
	}
	for _, n := range s.Nodes() {
		s.next = append(s.next, scheduler.NodeUp{NodeInfo: n.Info()})
	}
	s.closure.Seq = 0
	if s.pass(1); fmt.Sprint(s.closure.Nodes, s.Closed()) != "[n3] [n3]" {
		t.Errorf("%v are closed", s.closure.Nodes)
	}
}

func TestASlowedJobIsReportedAcrossARestart(t *testing.T) {
	s := newSite(t, 1, true, budget(scheduler.BudgetStep{Watts: 150}))
	s.start("n0")
	s.pass(51)
	for _, records := range [][]scheduler.Record{s.journal, s.Snapshot()} {
		restored, err := scheduler.Restore(s.config, slices.Values(records))
		if err != nil || len(restored.Foreign()) != 1 || !slices.ContainsFunc(restored.Snapshot(), func(r scheduler.Record) bool { return r.Kind == scheduler.KindSlowed }) {
			t.Fatalf("the job or its slowdown is not restored: %v", err)
		}
	}
	s.end("n0")
	s.pass(1)
	var last scheduler.Slowdown
	for _, r := range s.journal {
		if r.Kind == scheduler.KindSlowed {
			last = *r.Slowdown
		}
	}
	// At half the watts, the cube law gives 0.79 of the speed.
	if last.Throttled != 50 || last.Delay < 10.2 || last.Delay > 10.4 {
		t.Errorf("got %+v", last)
	}
}

// BenchmarkGoverning is a second of the core's work for 10,000 nodes under a budget.
func BenchmarkGoverning(b *testing.B) {
	s := newSite(b, 10_000, true, budget(scheduler.BudgetStep{Watts: 1.5e6}))
	for _, node := range s.nodes[:9000] {
		s.start(node)
	}
	s.pass(5)
	for b.Loop() {
		s.journal = s.journal[:0]
		s.pass(1)
	}
}
