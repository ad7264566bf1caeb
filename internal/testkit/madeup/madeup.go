// Package madeup makes up runs, for the tests of what reads them. It has no
// scheduler: each node works through its share of the tasks in a few slots.
package madeup

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Idle is what each node draws with no task.
const Idle units.Watts = 50

const slots = 4

// Shape describes a run. Tasks of the i-th name draw 10 × (i+1) W and declare 20 W.
type Shape struct {
	Nodes, Tasks int
	Names        []string
	Source       scheduler.Source
	Budget       units.Watts
	// Settings are recorded, and their seed decides the run times.
	Settings configs.Run
}

// Small returns the shape of a simulation of 60 tasks on 3 nodes.
func Small() Shape {
	settings := configs.Default()
	settings.Master = "sim"
	return Shape{Nodes: 3, Tasks: 60, Names: []string{"stream", "dgemm", "minife"}, Source: scheduler.SourceSim, Settings: settings}
}

// Log is what a run logs, for a test to change before it becomes a run.
type Log struct {
	Meta    logs.Meta
	Journal []scheduler.Record
	Power   map[string][]logs.Row
}

// Log makes the run up.
func (s Shape) Log() *Log {
	settings, _ := s.Settings.MarshalJSON() // They are plain values.
	l := &Log{Power: map[string][]logs.Row{}, Meta: logs.Meta{
		ID: "made-up", Start: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC), Version: "test", Master: s.Settings.Master,
		Policy: s.Settings.Policy, Seed: s.Settings.Seed, WorkloadHash: fmt.Sprint("hash-", s.Tasks), Settings: settings,
	}}
	if s.Budget > 0 {
		l.Add(scheduler.Record{Kind: scheduler.KindBudget, Watts: s.Budget})
	}
	each := s.Tasks / len(s.Names)
	for i, name := range s.Names {
		spec := &workload.Task{Name: name, Inst: each, CPU: 1, RAM: 64, Watts: 20}
		l.Add(scheduler.Record{Kind: scheduler.KindSubmit, AttemptID: scheduler.AttemptID{Task: scheduler.TaskID(1 + i*each)}, Spec: spec})
	}
	random := rand.New(rand.NewPCG(uint64(s.Settings.Seed), 0))
	changes, end := make([][]change, s.Nodes), units.Seconds(0)
	for n := range s.Nodes {
		l.addNode(n, s.Source)
		freeAt := [slots]units.Seconds{1, 1, 1, 1}
		for task := n; task < each*len(s.Names); task += s.Nodes {
			slot, draw := slices.Index(freeAt[:], slices.Min(freeAt[:])), units.Watts(10*(1+task/each%9))
			from, to := freeAt[slot], freeAt[slot]+units.Seconds(5000+random.IntN(10_000))/1000
			l.addAttempt(scheduler.TaskID(task+1), NodeName(n), from, to, draw)
			changes[n], freeAt[slot], end = append(changes[n], change{from, draw}, change{to, -draw}), to, max(end, to)
		}
	}
	for n := range changes {
		l.Power[NodeName(n)] = rows(append(changes[n], change{at: end + 1}), s.Source)
	}
	return l
}

// NodeName returns the name of a node, counting from 0.
func NodeName(n int) string { return fmt.Sprint("node-", n+1) }

// Add adds records to the journal, in any order.
func (l *Log) Add(records ...scheduler.Record) { l.Journal = append(l.Journal, records...) }

func (l *Log) addNode(n int, source scheduler.Source) {
	info := &scheduler.NodeInfo{Name: NodeName(n), Host: NodeName(n), Attributes: map[string]string{"rack": fmt.Sprint("r", n%2)}}
	l.Add(scheduler.Record{Kind: scheduler.KindNode, Node: info.Name, Info: info},
		scheduler.Record{Kind: scheduler.KindMeter, Node: info.Name, Meter: &scheduler.Meter{Source: source, Idle: Idle, Max: 500}})
}

func (l *Log) addAttempt(task scheduler.TaskID, node string, from, to units.Seconds, draw units.Watts) {
	id := scheduler.AttemptID{Task: task, Try: 1}
	l.Add(scheduler.Record{At: from, Kind: scheduler.KindLaunch, AttemptID: id, Node: node, Watts: 20, Predicted: 20},
		scheduler.Record{At: from, Kind: scheduler.KindState, AttemptID: id, Node: node, State: scheduler.Running},
		scheduler.Record{At: to, Kind: scheduler.KindState, AttemptID: id, Node: node, State: scheduler.Finished, Joules: new(draw.Over(to - from))})
}

type change struct {
	at    units.Seconds
	watts units.Watts
}

func rows(changes []change, source scheduler.Source) []logs.Row {
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	var rows []logs.Row
	row := logs.Row{Watts: Idle, Source: source}
	for _, c := range changes {
		if row.End = c.at; row.End > row.Start {
			rows = append(rows, row)
		}
		row.Start, row.Watts = c.at, row.Watts+c.watts
	}
	return rows
}

// End gives a task's attempt another final state.
func (l *Log) End(task scheduler.TaskID, state scheduler.State, message string) {
	for i := range l.Journal {
		if r := &l.Journal[i]; r.Task == task && r.State == scheduler.Finished {
			r.State, r.Reason = state, message
		}
	}
}

func (l *Log) sort() {
	slices.SortStableFunc(l.Journal, func(a, b scheduler.Record) int { return cmp.Compare(a.At, b.At) })
}

// Run returns the run, in memory only.
func (l *Log) Run(t testing.TB) *logs.Run {
	t.Helper()
	l.sort()
	run, err := logs.Build(l.Meta, l.Journal, l.Power)
	if err != nil {
		t.Fatal(err)
	}
	return run
}

// Write makes the run's directory.
func (l *Log) Write(dir string) (*logs.Run, error) {
	l.sort()
	w, err := logs.Create(dir, l.Meta, l.Journal)
	if err != nil {
		return nil, err
	}
	for node, rows := range l.Power {
		for _, row := range rows {
			w.Sample(scheduler.Sample{Node: node, Start: row.Start, End: row.End, Watts: row.Watts, Cap: row.Cap, Source: row.Source})
		}
	}
	return w.Finish()
}
