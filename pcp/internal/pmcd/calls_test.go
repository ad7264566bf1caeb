package pmcd

import (
	"math"
	"testing"
)

// result has a value in place, a double stored apart, and a metric that failed.
var result = words(
	1e9, 5000, 3,
	1, 1, 0, None, 0xffffffff,
	2, 1, 1, 7, 18,
	3, 1<<32-12386,
	uint32(Double)<<24|12, uint32(math.Float64bits(2.5)>>32), 0,
)

func TestDecodeResult(t *testing.T) {
	got, err := decodeResult(&reader{data: result})
	if err != nil || got.Time.Nanosecond() != 5e6 || Int32.Float(got.Values[1][None]) != -1 ||
		Double.Float(got.Values[2][7]) != 2.5 || got.Errors[3] != NoAgent {
		t.Errorf("got %+v, %v", got, err)
	}
	for size := range len(result) {
		if _, err := decodeResult(&reader{data: result[:size]}); err == nil {
			t.Errorf("its first %d bytes were accepted", size)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(result)
	f.Add(appendText(words(6, 0, 1), "hinv"))
	f.Fuzz(func(t *testing.T, data []byte) {
		names, _ := decodeNames(&reader{data: data})
		instances, _ := decodeInstances(&reader{data: data})
		result, _ := decodeResult(&reader{data: data})
		if max(len(names), len(instances), len(result.Values)) > len(data) {
			t.Error("more items than bytes")
		}
	})
}
