package workload

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"math"
	"math/bits"
	"slices"
)

// Hash returns the SHA-256 of a workload's content, in hexadecimal. truths is
// nil or has an entry for each task.
func Hash(tasks []Task, truths []Truth) string {
	sum := sha256.New()
	var row record
	for i, t := range tasks {
		row = row[:0].texts(t.Name, t.Cmd, t.Image, t.Host, t.Class, t.Job).numbers(
			float64(t.Inst), t.CPU, float64(t.RAM), t.GPUs, float64(t.Watts), float64(t.Priority), float64(t.Retries),
			float64(t.Estimate), float64(t.Timeout), float64(t.Submit), float64(len(t.ClassToWatts)), float64(len(t.Env)))
		for _, class := range sortedKeys(t.ClassToWatts) {
			row = row.texts(class).numbers(float64(t.ClassToWatts[class]))
		}
		for _, name := range sortedKeys(t.Env) {
			row = row.texts(name, t.Env[name])
		}
		if t.Nodes > 1 { // stored hashes of one-node tasks must stay the same
			row = row.texts("nodes").numbers(float64(t.Nodes))
		}
		if t.MaxDelay != nil {
			row = row.texts("max_delay").numbers(float64(*t.MaxDelay))
		}
		if t.Dir != "" {
			row = row.texts("dir", t.Dir)
		}
		if truths != nil {
			row = row.numbers(float64(truths[i].Duration), truths[i].Sensitivity, float64(len(truths[i].Phases)))
			for _, p := range truths[i].Response {
				row = row.texts("response").numbers(p[0], p[1])
			}
			if truths[i].Busy {
				row = row.texts("busy")
			}
			for _, phase := range truths[i].Phases {
				row = row.numbers(float64(phase.Duration), float64(phase.Draw))
			}
		}
		sum.Write(row)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// record is values in a form that has only one reading.
type record []byte

func (r record) texts(texts ...string) record {
	for _, text := range texts {
		r = append(binary.AppendUvarint(r, uint64(len(text))), text...)
	}
	return r
}

func (r record) numbers(numbers ...float64) record {
	for _, number := range numbers {
		// With its bytes reversed, a round number is a short varint.
		r = binary.AppendUvarint(r, bits.ReverseBytes64(math.Float64bits(number)))
	}
	return r
}

func sortedKeys[T any](values map[string]T) []string {
	if len(values) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(values))
}
