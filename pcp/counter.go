package pcp

import (
	"math"
	"strings"

	"github.com/rheostat-sched/rheostat/pcp/internal/pmcd"
)

const (
	// maxWatts is more than any one zone draws.
	maxWatts = 1000
	// A DRAM counter in whole joules may stand still while it draws little. It is
	// stuck once its last power would have added stuckJoules, or after stuckSeconds.
	stuckJoules, stuckSeconds = 5, 10
)

// The joules at which RAPL's counters wrap, which PCP does not export.
const (
	shortRange    = 65532.611 // AMD, and older Intel parts
	xeonDRAMRange = 65713
	intelRange    = 262143.329
)

// counter follows one zone. PCP passes on wraps and resets as they are, and
// repeats the last value of a counter that it cannot read.
type counter struct {
	zone             string
	metric, instance uint32
	joules           float64
	wraps            bool

	// last is the previous value, if known is set.
	last  uint64
	known bool
	// still is the seconds since it moved, and watts its power up to then.
	still, watts float64
	stuck        bool
}

func (c *counter) isDRAM() bool { return strings.HasSuffix(c.zone, "/dram") }

// advance returns the energy since the last result, or what the counter did that
// makes it unknown.
func (c *counter) advance(result pmcd.Result, elapsed float64) (microjoules int64, fault string) {
	value, present := result.Values[c.metric][c.instance]
	before, known := c.last, c.known
	c.last, c.known = value.Bits, present
	c.still += elapsed
	switch code, failed := result.Errors[c.metric]; {
	case failed:
		return 0, "cannot be read: " + code.Error()
	case !present:
		return 0, "has gone"
	case !known:
		c.still, c.stuck = 0, false
		return 0, "has been read only once"
	case c.last == before:
		if c.stuck = !c.isDRAM() || c.still*c.watts >= stuckJoules || c.still >= stuckSeconds; c.stuck {
			return 0, "has not moved: it is stuck, or the PCP agent may not read it"
		}
		return 0, ""
	}
	joules, fault := c.moved(before)
	if fault == "" {
		c.watts = joules / c.still
	}
	c.still, c.stuck = 0, false
	return int64(math.Round(joules * 1e6)), fault
}

func (c *counter) moved(before uint64) (joules float64, fault string) {
	joules = float64(int64(c.last-before)) * c.joules
	switch {
	case c.stuck:
		return 0, "has only just moved again"
	case c.wraps && c.still*maxWatts > shortRange:
		return 0, "may have wrapped unseen since it was last read"
	case joules < 0:
		return c.unwrap(joules, float64(before)*c.joules)
	case joules > maxWatts*c.still+1:
		return 0, "jumped"
	}
	return joules, ""
}

// unwrap corrects a step back if exactly one known range makes it a likely wrap.
func (c *counter) unwrap(step, before float64) (joules float64, fault string) {
	ranges := []float64{shortRange, intelRange}
	if c.isDRAM() {
		ranges = append(ranges, xeonDRAMRange)
	}
	likely, fits := (2*c.watts+50)*c.still+1, 0
	for _, lap := range ranges {
		if c.wraps && before <= lap && step+lap <= likely {
			joules, fits = step+lap, fits+1
		}
	}
	if fits != 1 {
		return 0, "went back"
	}
	return joules, ""
}
