package fleet

import (
	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// slew is the most that a sample is stretched or squeezed to follow the agent's
	// clock. It is above any drift, and below the accuracy of any meter.
	slew = 0.002
	// maxLag is how far the agent's clock must have fallen behind, as when the node was
	// suspended, for that time to be skipped instead.
	maxLag units.Seconds = 2
	// minRow is the shortest row, or gap, worth posting.
	minRow units.Seconds = 0.001
)

// timeline places an agent's samples on the run's clock, so that they are
// contiguous where the agent's are and never overlap. It does not rely on the two
// machines' clocks agreeing.
type timeline struct {
	// epoch and seq name the last sample placed.
	epoch string
	seq   uint64
	// offset turns the agent's time into the run's, and moves slowly toward target.
	offset, target units.Seconds
	// end is that of the last row. reached is that of the last sample, which is earlier
	// while the samples are still those that were logged before a resume.
	end, reached units.Seconds
}

// begin starts on an agent's epoch, from its first sample or from its next.
func (t *timeline) begin(node agent.Node, sent units.Seconds, past bool) {
	t.epoch, t.seq = node.Epoch, node.Seq
	if past {
		t.seq = 0
	}
	// The earliest that the agent can have read its clock: no row then ends in the future.
	t.offset, t.target = sent-node.Now, sent-node.Now
	t.reached = -units.Never
}

// synchronise uses the fact that the agent read its clock between the request's
// sending and the answer's arrival.
func (t *timeline) synchronise(now, sent, received units.Seconds) {
	t.target = min(max(t.target, sent-now), received-now)
	if t.reached == -units.Never || t.target-t.offset > maxLag {
		t.offset = t.target
	}
}

// place returns a sample's row, and the share of its joules that belong there. That
// is less than 1 only if the sample began before the last row ended, or before the
// run did. A sample that lies wholly there gets an empty row.
func (t *timeline) place(s agent.Sample) (start, end units.Seconds, share float64) {
	start = s.Start + t.offset
	most := (s.End - s.Start) * slew
	t.offset += min(max(t.target-t.offset, -most), most)
	end = s.End + t.offset
	t.seq, t.reached = s.Seq, end
	if end < t.end+minRow {
		return end, end, 0
	}
	share = 1
	if start < t.end+minRow {
		share, start = min(float64((end-t.end)/(end-start)), 1), t.end
	}
	t.end = end
	return start, end, share
}
