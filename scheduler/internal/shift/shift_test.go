package shift

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/grid"
	"github.com/rheostat-sched/rheostat/units"
)

func cores(n units.Milli) units.Resources { return units.Resources{CPU: n} }

// planOf has four cores, and a value for every ten seconds.
func planOf(values ...float64) *Plan {
	var series grid.Series
	for i, v := range values {
		series.Spans = append(series.Spans, grid.Span{From: units.Seconds(10 * i), To: units.Seconds(10*i + 10), Value: v})
	}
	return &Plan{Outlook: NewOutlook(series), Cluster: NewPool(0, cores(4)), Grain: 1}
}

func TestBookings(t *testing.T) {
	spared := planOf(9, 1, 5)
	spared.Spare = 1
	one := Job{Need: cores(1), Count: 1, Length: 10, Latest: 100}
	with := func(change func(*Job)) Job {
		j := one
		change(&j)
		return j
	}
	for name, c := range map[string]struct {
		plan *Plan
		job  Job
		want string
	}{
		"the lowest step":       {planOf(5, 9, -1, 3), one, "1@20 "},
		"no forecast":           {planOf(), one, "1@0 "},
		"a tie":                 {planOf(0.1, 0.1, 0.1), one, "1@0 "},
		"no bet on the unknown": {planOf(1, 9), one, "1@0 "},
		"the latest start":      {planOf(9, 8, 1), with(func(j *Job) { j.Latest = 15 }), "1@15 "},
		"ending with a step":    {planOf(9, 3, 1, 9), with(func(j *Job) { j.Length = 14 }), "1@16 "},
		"an unknown length":     {planOf(5, 1, 9), with(func(j *Job) { j.Length = 0 }), "1@10 "},
		"several lengths":       {planOf(1, 9, 9, 2, 2, 2), with(func(j *Job) { j.Likely = []units.Seconds{10, 30} }), "1@30 "},
		"the next best":         {planOf(9, 1, 9, 2), with(func(j *Job) { j.Count = 6 }), "4@10 2@30 "},
		"no room":               {planOf(1, 2), with(func(j *Job) { j.Count, j.Latest = 9, 10 }), "4@0 4@10 1 left"},
		"some nodes only":       {planOf(9, 1, 2), with(func(j *Job) { j.Count, j.Pool = 2, NewPool(0, cores(1)) }), "1@10 1@20 "},
		"room for what comes":   {spared, with(func(j *Job) { j.Count = 4 }), "3@10 1@20 "},
	} {
		bookings, left := c.plan.Book(0, c.job)
		got := ""
		for _, b := range bookings {
			got += fmt.Sprintf("%d@%g ", b.Count, float64(b.At))
		}
		if left > 0 {
			got += fmt.Sprint(left, " left")
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestNoBookingIsLateOrOverfills(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		values := make([]float64, 12)
		for i := range values {
			values[i] = random.NormFloat64()
		}
		p, used := planOf(values...), make([]units.Milli, 200)
		for range 10 {
			j := Job{Need: cores(1 + units.Milli(random.IntN(3))), Count: 1 + random.IntN(3), Length: units.Seconds(1 + random.IntN(30)), Latest: units.Seconds(random.IntN(100))}
			bookings, _ := p.Book(0, j)
			for _, b := range bookings {
				for at := b.At; at < b.At+j.Length; at++ {
					used[int(at)] += j.Need.CPU * units.Milli(b.Count)
				}
				if b.At > j.Latest || slices.Max(used) > 4 {
					t.Fatalf("%+v is booked as %+v, and the cores in use are %v", j, b, used)
				}
			}
		}
	}
}

func TestLengths(t *testing.T) {
	var l Lengths
	want := func(name string, estimate units.Seconds, lengths ...units.Seconds) {
		t.Helper()
		if got := l.Of(name, estimate); !slices.Equal(got, lengths) {
			t.Errorf("%s with an estimate of %v may take %v, want %v", name, estimate, got, lengths)
		}
	}
	want("a", 0)
	want("a", 80, 80)
	l.Learn("a", 5, 25, 100)
	want("a", 80, 20, 80)
	want("a", 0, 25)
	want("new", 80, 20, 80, 80)
	for range remembered {
		l.Learn("a", 9, 50, 100)
	}
	l.Learn("a", 1, 100, 100) // It came before the others.
	want("a", 0, 50, 50, 50, 50)
}
