package pmcd

import (
	"context"
	"math"
	"time"
)

// None is the instance domain, and the instance, of a metric that has one value.
const None = math.MaxUint32

// Type is how a metric's values are stored.
type Type uint32

// The numeric types. The others are strings and aggregates.
const (
	Int32 Type = iota
	Uint32
	Int64
	Uint64
	Float
	Double
)

// Desc describes a metric.
type Desc struct {
	ID     uint32
	Type   Type
	Domain uint32
	// Counter is set for a cumulative metric.
	Counter bool
}

// Value is one instance's value as it is stored.
type Value struct {
	Bits uint64
	// Text is the start of a string.
	Text string
}

// Float returns a value of a numeric type.
func (t Type) Float(v Value) float64 {
	switch t {
	case Int32:
		return float64(int32(v.Bits))
	case Int64:
		return float64(int64(v.Bits))
	case Float:
		return float64(math.Float32frombits(uint32(v.Bits)))
	case Double:
		return math.Float64frombits(v.Bits)
	}
	return float64(v.Bits)
}

// Result is the answer to one fetch.
type Result struct {
	// Time is on pmcd's clock.
	Time time.Time
	// Values is by metric id, then by instance. Errors has the metrics that failed.
	Values map[uint32]map[uint32]Value
	Errors map[uint32]Code
	// AgentsChanged is set if a PCP agent was added, dropped or restarted since the
	// last fetch, so that ids, instances and counters may all be new.
	AgentsChanged bool
}

// Leaves returns the name of the metric, or those of all the metrics below it.
func (c *Conn) Leaves(ctx context.Context, name string) ([]string, error) {
	r, err := c.ask(ctx, typeTraverse, appendText(words(0), name), typeNames)
	if err != nil {
		return nil, err
	}
	return decodeNames(r)
}

func decodeNames(r *reader) ([]string, error) {
	r.word() // bytes in all the names
	hasStatus := r.word() != 0
	names := make([]string, r.count())
	for i := range names {
		if hasStatus {
			r.word()
		}
		names[i] = r.text()
	}
	return names, r.err()
}

// Describe looks a metric up by its name.
func (c *Conn) Describe(ctx context.Context, name string) (Desc, error) {
	const counter = 1
	r, err := c.ask(ctx, typeNames, appendText(words(uint32(len(name)+1), 0, 1), name), typeIDs)
	if err != nil {
		return Desc{}, err
	}
	status, _, id := Code(r.word()), r.word(), r.word()
	if status < 0 || id == None {
		return Desc{}, UnknownName
	}
	if r, err = c.ask(ctx, typeDescRequest, words(id), typeDesc); err != nil {
		return Desc{}, err
	}
	desc := Desc{ID: r.word(), Type: Type(r.word()), Domain: r.word(), Counter: r.word() == counter}
	return desc, r.err()
}

// Instances returns the names in an instance domain.
func (c *Conn) Instances(ctx context.Context, domain uint32) (map[uint32]string, error) {
	if domain == None {
		return map[uint32]string{None: ""}, nil
	}
	r, err := c.ask(ctx, typeInstRequest, words(domain, 0, 0, None, 0), typeInstances)
	if err != nil {
		return nil, err
	}
	return decodeInstances(r)
}

func decodeInstances(r *reader) (map[uint32]string, error) {
	r.word() // the domain
	names := map[uint32]string{}
	for range r.count() {
		id := r.word()
		names[id] = r.text()
	}
	return names, r.err()
}

// Fetch returns the present values of some metrics.
func (c *Conn) Fetch(ctx context.Context, ids ...uint32) (Result, error) {
	const agentAdded, agentRestarted, agentDropped = 1, 2, 4
	r, err := c.ask(ctx, typeFetch, append(words(0, 0, 0, uint32(len(ids))), words(ids...)...), typeResult)
	if err != nil {
		return Result{}, err
	}
	result, err := decodeResult(r)
	result.AgentsChanged, c.changes = c.changes&(agentAdded|agentRestarted|agentDropped) != 0, 0
	return result, err
}

func decodeResult(r *reader) (Result, error) {
	result := Result{
		Time:   time.Unix(int64(r.word()), int64(r.word())*1000),
		Values: map[uint32]map[uint32]Value{},
		Errors: map[uint32]Code{},
	}
	for range r.count() {
		id, count := r.word(), r.word()
		if Code(count) < 0 {
			result.Errors[id] = Code(count)
		} else if count > 0 {
			result.Values[id] = decodeValues(r, count)
		}
	}
	return result, r.err()
}

func decodeValues(r *reader, count uint32) map[uint32]Value {
	inPlace := r.word() == 0
	values := map[uint32]Value{}
	for range r.bound(count) {
		instance, word := r.word(), r.word()
		if inPlace {
			values[instance] = Value{Bits: uint64(word)}
		} else {
			values[instance] = decodeBlock(r, word)
		}
	}
	return values
}

// decodeBlock reads a value that is stored apart, at an offset in words from the
// start of the message. Its first word is a byte of type and three of length.
func decodeBlock(r *reader, offset uint32) (value Value) {
	const text, maxTextBytes = 6, 64
	block := reader{data: r.data}
	block.take(uint64(offset)*4 - headerBytes)
	head := block.word()
	data := block.take(uint64(head&0xffffff) - 4)
	r.short = r.short || block.short
	switch kind := Type(head >> 24); {
	case kind == text && len(data) > 0:
		value.Text = string(data[:min(len(data)-1, maxTextBytes)])
	case kind <= Double && len(data) <= 8:
		for _, b := range data {
			value.Bits = value.Bits<<8 | uint64(b)
		}
	}
	return value
}
