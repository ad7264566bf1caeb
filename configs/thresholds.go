package configs

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/units"
)

// Elektron's thresholds, which hold where there is no budget to follow.
const elektronsHi, elektronsLo units.Watts = 700, 400

// threshold is capper.hi or capper.lo: watts, or else a percentage of the budget.
type threshold struct {
	watts   units.Watts
	percent float64
}

func parseThreshold(text string) (threshold, error) {
	if number, isShare := strings.CutSuffix(strings.TrimSpace(text), "%"); !isShare {
		if watts, err := input.ParseWatts(text); err == nil {
			return threshold{watts: watts}, nil
		}
	} else if percent, err := input.ParseNumber(strings.TrimSpace(number)); err == nil && percent > 0 {
		return threshold{units.Watts(math.Inf(1)), percent}, nil
	}
	return threshold{}, fmt.Errorf("%.40q is no threshold; give watts, or a share of the budget, as in 700W or 90%%", text)
}

func (t threshold) String() string {
	if t.percent > 0 {
		return strconv.FormatFloat(t.percent, 'f', -1, 64) + "%"
	}
	return strconv.FormatFloat(float64(t.watts), 'f', -1, 64) + "W"
}

// completeThresholds checks the thresholds, and gives each one spelling.
func (r *Run) completeThresholds() error {
	for i, text := range []*string{&r.Capper.Hi, &r.Capper.Lo} {
		if *text == "" {
			continue
		}
		t, err := parseThreshold(*text)
		if err != nil {
			return settings.Invalid([]string{"capper.hi", "capper.lo"}[i], "%w", err)
		}
		*text = t.String()
	}
	const inverted = "%v is below capper.lo, %v; raise hi or lower lo"
	switch o := r.Thresholds(); {
	case o.HiShare > 0 && o.HiShare < o.LoShare:
		return settings.Invalid("capper.hi", inverted, cmp.Or(r.Capper.Hi, "100%"), r.Capper.Lo)
	case o.Hi < o.Lo && !math.IsInf(float64(o.Lo), 1):
		return settings.Invalid("capper.hi", inverted, o.Hi, o.Lo)
	}
	return nil
}

// Thresholds are capper.hi and capper.lo with their defaults, and capper.max_slowdown.
// They convert to the
// CapperOptions of package schedulers.
type Thresholds struct {
	Hi, Lo           units.Watts
	HiShare, LoShare float64
	DeriveLo         bool
	MaxSlowdown      float64
}

// Thresholds returns those of a completed run.
// A threshold that follows the budget is infinite while that is lifted.
func (r Run) Thresholds() Thresholds {
	hi, lo := threshold{elektronsHi, 100}, threshold{watts: elektronsLo}
	if r.Budget.Limit != "" || strings.HasSuffix(r.Capper.Hi, "%") || strings.HasSuffix(r.Capper.Lo, "%") {
		hi.watts, lo.watts = units.Watts(math.Inf(1)), units.Watts(math.Inf(1))
	}
	if given, err := parseThreshold(r.Capper.Hi); err == nil {
		hi = given
	}
	if given, err := parseThreshold(r.Capper.Lo); err == nil {
		lo = given
	}
	return Thresholds{Hi: hi.watts, Lo: lo.watts, HiShare: hi.percent / 100, LoShare: lo.percent / 100, DeriveLo: r.Capper.Lo == "", MaxSlowdown: r.Capper.MaxSlowdown}
}
