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
	"github.com/rheostat-sched/rheostat/workload"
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
	// first has, by task id, the place of the task's first attempt in
	// run.Attempts, counted from 1. others has the places of all other attempts.
	first  []int32
	others map[scheduler.AttemptID]int32
	tasks  int
	// blocks are the start of run.Records. Growing one slice to the millions of caps
	// in a long run would copy them many times over.
	blocks [][]scheduler.Record
}

const blockSize = 1 << 12

func newBuilder(nodes []Node) *builder {
	return &builder{
		run:    Run{Power: map[string][]Row{}},
		nodes:  newRoster(nodes),
		others: map[scheduler.AttemptID]int32{},
	}
}

func (b *builder) add(record *scheduler.Record) error {
	switch record.Kind {
	case "":
		return errors.New(`it has no "event"`)
	case scheduler.KindSubmit:
		return b.submit(record)
	case scheduler.KindLaunch:
		return b.launch(record)
	case scheduler.KindState:
		b.changeState(record)
	case scheduler.KindKill:
		if a := b.attempt(record.AttemptID); a != nil && !a.State.Final() {
			a.explain(record.Reason)
		}
	case scheduler.KindRequeue:
		b.requeue(record.AttemptID)
	case scheduler.KindEnergy:
		if a := b.attempt(record.AttemptID); a != nil {
			a.charge(record.Joules)
		}
	default:
		if !b.nodes.note(record) {
			b.keep(record)
		}
	}
	return nil
}

func (b *builder) keep(record *scheduler.Record) {
	if len(b.run.Records) == blockSize {
		b.blocks, b.run.Records = append(b.blocks, b.run.Records), make([]scheduler.Record, 0, blockSize)
	}
	b.run.Records = append(b.run.Records, *record)
}

func (b *builder) submit(record *scheduler.Record) error {
	if record.Spec == nil || record.Spec.Inst < 1 {
		return errors.New("the submission has no task")
	}
	if n := len(b.run.Submissions); n > 0 {
		if last := b.run.Submissions[n-1]; record.Task < last.First+scheduler.TaskID(last.Spec.Inst) {
			return fmt.Errorf("task %d is submitted twice", record.Task)
		}
	}
	b.run.Submissions = append(b.run.Submissions, Submission{record.Task, record.Spec})
	b.tasks += record.Spec.Inst
	return nil
}

func (b *builder) launch(record *scheduler.Record) error {
	if b.attempt(record.AttemptID) != nil {
		return fmt.Errorf("attempt %d of task %d is launched twice", record.Try, record.Task)
	}
	a := b.newAttempt(record.AttemptID)
	if a == nil {
		return fmt.Errorf("task %d is launched but was never submitted", record.Task)
	}
	a.Node, a.Launch = b.nodes.node(record.Node).Name, roundTime(record.At)
	a.Watts, a.Predicted = roundMilli(record.Watts), roundMilli(record.Predicted)
	return nil
}

func (b *builder) changeState(record *scheduler.Record) {
	a := b.attempt(record.AttemptID)
	if a == nil && record.State.Final() {
		a = b.newAttempt(record.AttemptID)
	}
	if a == nil || a.State.Final() {
		return
	}
	// Another machine's clock may put an event before its cause.
	at := roundTime(cmp.Or(record.Happened, record.At))
	for _, earlier := range [...]units.Seconds{a.Launch, a.Start} {
		if earlier != units.Never {
			at = max(at, earlier)
		}
	}
	a.State = record.State
	if a.State == scheduler.Running {
		a.Start = min(a.Start, at)
	}
	if !a.State.Final() {
		return
	}
	if a.State == scheduler.Finished && a.Start == units.Never {
		// It ran, but only its end was seen.
		a.Start = a.Launch
	}
	if a.State == scheduler.Finished {
		a.Message = "" // an order to kill it came too late
	}
	a.End, a.Again = at, record.Again
	a.explain(record.Reason)
	a.charge(record.Joules)
}

// requeue takes back the end of a task. An attempt that was never launched is
// blanked, for finish to drop.
func (b *builder) requeue(id scheduler.AttemptID) {
	switch a := b.attempt(id); {
	case a == nil:
	case a.Launch != units.Never:
		a.Again = true
	case b.inFirst(id):
		*a, b.first[id.Task] = Attempt{}, 0
	default:
		*a, b.others[id] = Attempt{}, 0
	}
}

// explain sets the message, if there is one, as JSON would have stored it.
func (a *Attempt) explain(message string) {
	if !utf8.ValidString(message) {
		message = string([]rune(message))
	}
	a.Message = cmp.Or(message, a.Message)
}

func (a *Attempt) charge(joules *units.Joules) {
	if joules != nil {
		a.Joules = new(roundMilli(*joules))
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

// newAttempt returns nil if the task was never submitted.
func (b *builder) newAttempt(id scheduler.AttemptID) *Attempt {
	spec := b.run.spec(id.Task)
	if spec == nil {
		return nil
	}
	if b.run.Attempts == nil {
		// Growing by copying would need twice the memory of a large run.
		b.run.Attempts = make([]Attempt, 0, min(max(b.tasks, 0), maxReserved))
		b.first = make([]int32, cap(b.run.Attempts)+1)
	}
	if place := int32(len(b.run.Attempts) + 1); b.inFirst(id) {
		b.first[id.Task] = place
	} else {
		b.others[id] = place
	}
	b.run.Attempts = append(b.run.Attempts, Attempt{
		AttemptID: id, Spec: spec, State: scheduler.Launched,
		Launch: units.Never, Start: units.Never, End: units.Never,
	})
	return &b.run.Attempts[len(b.run.Attempts)-1]
}

func (r *Run) spec(id scheduler.TaskID) *workload.Task {
	i, found := slices.BinarySearchFunc(r.Submissions, id, func(s Submission, id scheduler.TaskID) int { return cmp.Compare(s.First, id) })
	if !found {
		i--
	}
	if i < 0 || id-r.Submissions[i].First >= scheduler.TaskID(r.Submissions[i].Spec.Inst) {
		return nil
	}
	return r.Submissions[i].Spec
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
	run.Dir, run.Meta, run.Records = dir, meta, slices.Concat(append(b.blocks, run.Records)...)
	run.Meta.Nodes = b.nodes.nodes
	run.Attempts = slices.DeleteFunc(run.Attempts, func(a Attempt) bool { return a.Spec == nil })
	*b = builder{}
	run.summarise()
	return &run
}
