package units

import "testing"

func TestIntervalsCountsEveryMultipleInFull(t *testing.T) {
	for _, interval := range []Seconds{0.1, 0.3, 1, 7.001} {
		for _, n := range []int64{-3, 0, 1, 3, 7, 1001, int64(Longest / interval)} {
			at := Seconds(n) * interval
			if got, before := at.Intervals(interval), (at - 0.001).Intervals(interval); got != n || before != n-1 {
				t.Errorf("%d times %g s holds %d, and a millisecond less holds %d", n, interval, got, before)
			}
		}
	}
}
