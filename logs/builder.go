package logs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxReserved bounds the room that is set aside for attempts on the word of
// submissions alone.
const maxReserved = 4 << 20

// Build makes a Run from a journal and each node's rows, such as those
// recovered from another program's logs. A node's rows must be in order and not
// overlap. It keeps the Specs.
func Build(meta Meta, journal []scheduler.Record, power map[string][]Row) (*Run, error) {
	model := newBuilder(meta.Nodes)
	for i := range journal {
		if err := model.add(&journal[i]); err != nil {
			return nil, fmt.Errorf("record %d: %w", i+1, err)
		}
	}
	for node, rows := range power {
		for _, row := range rows {
			if row = row.rounded(); row.valid() {
				model.addPower(node, row)
			}
		}
	}
	return model.finish("", meta), nil
}

// builder folds records and rows into a Run.
type builder struct {
	run   Run
	nodes *roster
	fold  scheduler.Fold
	// first has, by task id, the place of the task's first attempt in
	// run.Attempts, counted from 1. others has the places of all other attempts.
	first  []int32
	others map[scheduler.AttemptID]int32
	tasks  int
}

func newBuilder(nodes []Node) *builder {
	return &builder{
		run:    Run{Power: map[string][]Row{}, Caps: map[string][]Cap{}},
		nodes:  newRoster(nodes),
		others: map[scheduler.AttemptID]int32{},
	}
}

func (b *builder) add(record *scheduler.Record) error {
	changed, err := b.fold.Add(record)
	for _, a := range changed {
		b.store(a)
	}
	switch record.Kind {
	case "":
		return errors.New(`it has no "event"`)
	case scheduler.KindSubmit, scheduler.KindPending:
		if err == nil {
			b.run.Submissions = append(b.run.Submissions, Submission{record.Task, record.Spec, record.Foreign})
			b.tasks += record.Spec.Tasks()
		}
	case scheduler.KindLaunch:
	case scheduler.KindCap:
		b.run.Caps[record.Node] = append(b.run.Caps[record.Node], Cap{record.At, record.Watts, record.Seq})
	case scheduler.KindCapOrder:
		if record.Percent > 0 {
			b.run.Records = append(b.run.Records, *record)
		}
	case scheduler.KindGrid:
		record.AddTo(&b.run.Grid)
	case scheduler.KindState, scheduler.KindKill, scheduler.KindSlowed:
		return nil // Another program's log may repeat a state.
	case scheduler.KindEnergy:
		if a := b.attempt(record.AttemptID); a != nil {
			a.Apply(record)
			round(a)
		}
	default:
		if !b.nodes.note(record) {
			b.run.Records = append(b.run.Records, *record)
		}
	}
	return err
}

// store keeps the latest state of an attempt.
func (b *builder) store(latest *Attempt) {
	a := b.attempt(latest.AttemptID)
	if a == nil {
		a = b.newAttempt(latest.AttemptID)
	}
	joules := cmp.Or(a.Joules, latest.Joules)
	if *a = *latest; a.Node != "" {
		a.Node = b.nodes.node(a.Node).Name
	}
	a.Joules = joules
	if round(a); a.Again && a.Launch == units.Never {
		// It did not happen after all, and finish drops it.
		b.place(a.AttemptID, 0)
		*a = Attempt{}
	}
}

// round makes an attempt what it is after being written and read.
func round(a *Attempt) {
	for _, at := range [...]*units.Seconds{&a.Launch, &a.Start, &a.End} {
		if *at != units.Never {
			*at = roundTime(*at)
		}
	}
	if a.Watts, a.Predicted = roundMilli(a.Watts), roundMilli(a.Predicted); a.Joules != nil {
		a.Joules = new(roundMilli(*a.Joules))
	}
	if !utf8.ValidString(a.Message) {
		a.Message = string([]rune(a.Message))
	}
}

func (b *builder) attempt(id scheduler.AttemptID) *Attempt {
	place := b.others[id]
	if b.inFirst(id) {
		place = b.first[id.Task]
	}
	if place == 0 {
		return nil
	}
	return &b.run.Attempts[place-1]
}

func (b *builder) inFirst(id scheduler.AttemptID) bool {
	return id.Try == 1 && 0 <= id.Task && id.Task < scheduler.TaskID(len(b.first))
}

func (b *builder) newAttempt(id scheduler.AttemptID) *Attempt {
	if b.run.Attempts == nil {
		// Growing by copying would need twice the memory of a large run.
		b.run.Attempts = make([]Attempt, 0, min(max(b.tasks, 0), maxReserved))
		b.first = make([]int32, cap(b.run.Attempts)+1)
	}
	b.run.Attempts = append(b.run.Attempts, Attempt{})
	b.place(id, len(b.run.Attempts))
	return &b.run.Attempts[len(b.run.Attempts)-1]
}

func (b *builder) place(id scheduler.AttemptID, place int) {
	if b.inFirst(id) {
		b.first[id.Task] = int32(place)
	} else {
		b.others[id] = int32(place)
	}
}

// addPower takes a row that follows the node's last.
func (b *builder) addPower(node string, row Row) {
	b.run.Power[node] = append(b.run.Power[node], row)
}

// finish uses the builder up.
func (b *builder) finish(dir string, meta Meta) *Run {
	for _, name := range slices.Sorted(maps.Keys(b.run.Power)) {
		b.nodes.node(name)
	}
	run := b.run
	run.Dir, run.Meta = dir, meta
	run.Meta.Nodes = b.nodes.nodes
	run.Attempts = slices.DeleteFunc(run.Attempts, func(a Attempt) bool { return a.Spec == nil })
	*b = builder{}
	if run.Window != nil {
		run.keepToWindow()
	}
	run.summarise()
	return &run
}
