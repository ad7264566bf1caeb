package fleet

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/units"
)

func TestRowsFollowASkewedAndDriftingClock(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func(low, high float64) units.Seconds { return units.Seconds(low + (high-low)*random.Float64()) }
		skew, rate := 1.8e9+between(-1e5, 1e5), 1+between(-5e-4, 5e-4)
		agentClock := func(run units.Seconds) units.Seconds { return skew + run*rate }
		var line timeline
		line.begin(agent.Node{Epoch: "e", Now: agentClock(0.5)}, between(0, 0.5), false)
		for second := units.Seconds(1); second < 5000; second++ {
			read := second + 1.05
			line.synchronise(agentClock(read), read-between(0, 0.05), read+between(0, 1)*between(0, 0.2))
			before := line.end
			start, end, share := line.place(agent.Sample{Start: agentClock(second), End: agentClock(second + 1)})
			if (second > 1 && start != before) || share != 1 || math.Abs(float64(end-start-1)) > 0.003 || math.Abs(float64(end-second-1)) > 0.1 {
				t.Fatalf("seed %d: second %v is placed at %f to %f, after %f", seed, second, start, end, before)
			}
		}
	}
}

func TestWhatIsLoggedAlreadyIsTrimmed(t *testing.T) {
	line := timeline{end: 11.25}
	line.begin(agent.Node{Epoch: "e", Now: 1020}, 20, true)
	if start, end, _ := line.place(agent.Sample{Start: 1010, End: 1011}); start != end {
		t.Errorf("an old sample is placed at %v to %v", start, end)
	}
	if start, end, share := line.place(agent.Sample{Start: 1011, End: 1012}); start != 11.25 || end != 12 || share != 0.75 {
		t.Errorf("%g of the next is placed at %v to %v", share, start, end)
	}
}

func TestASuspendedNodeLeavesAGap(t *testing.T) {
	var line timeline
	line.begin(agent.Node{Epoch: "e", Now: 1000}, 0, false)
	line.place(agent.Sample{Start: 1000, End: 1001})
	line.synchronise(1002, 62, 62)
	if start, end, _ := line.place(agent.Sample{Start: 1001, End: 1002}); start != 61 || end != 62 {
		t.Errorf("the sample is placed at %v to %v", start, end)
	}
}
