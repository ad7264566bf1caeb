package input

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/rheostat-sched/rheostat/units"
)

// A quantity is something measured in units, which are named in lower case and
// in the singular.
type quantity struct {
	what, examples string
	factors        map[string]float64
}

var (
	unitless = quantity{"a number", "4 or 2.5", nil}
	power    = quantity{"a power", "900, 900W or 1.2 kW", map[string]float64{
		"w": 1, "watt": 1, "kw": 1e3, "kilowatt": 1e3, "megawatt": 1e6, "milliwatt": 1e-3,
	}}
	memory = quantity{"a size", "512 (MiB), 512MiB or 4GiB", map[string]float64{
		"b": 1. / (1 << 20), "byte": 1. / (1 << 20),
		"k": 1. / 1024, "ki": 1. / 1024, "kb": 1. / 1024, "kib": 1. / 1024,
		"m": 1, "mi": 1, "mb": 1, "mib": 1,
		"g": 1024, "gi": 1024, "gb": 1024, "gib": 1024,
		"t": 1 << 20, "ti": 1 << 20, "tb": 1 << 20, "tib": 1 << 20,
	}}
	duration = quantity{"a time", "90 (seconds), 90s, 1h30m or 01:30:00", map[string]float64{
		"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60,
		"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "week": 7 * 86400,
	}}
)

// ParseWatts reads a power such as "900", "900W" or "1.2 kW".
func ParseWatts(text string) (units.Watts, error) {
	// Only the case of the prefix tells these two apart.
	spelled := strings.Replace(strings.Replace(text, "MW", "megawatt", 1), "mW", "milliwatt", 1)
	amount, err := power.term(spelled)
	return units.Watts(amount), power.explain(text, err)
}

// ParseMiB reads a size such as "512", "512MiB" or "4 GB". As in Mesos, every
// prefix is a power of 1024.
func ParseMiB(text string) (units.MiB, error) {
	amount, err := memory.term(text)
	return units.MiB(amount), memory.explain(text, err)
}

// ParseSeconds reads a time such as "90", "90s", "1h30m", "01:30:00" or, with
// days in front, "2-01:30:00". It refuses more than [units.Longest].
func ParseSeconds(text string) (units.Seconds, error) {
	amount, err := duration.term(text)
	if errors.Is(err, errNotNumber) {
		amount, err = compoundTime(strings.TrimSpace(text))
	}
	if errors.Is(err, errTooLarge) || units.Seconds(amount) > units.Longest {
		amount, err = 0, errTooLong
	}
	return units.Seconds(amount), duration.explain(text, err)
}

var (
	stopwatch = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]?\d):([0-5]?\d(?:\.\d+)?)$`)
	twoFields = regexp.MustCompile(`^\d+:\d\d$`)
	timeTerm  = regexp.MustCompile(`[\d.,]+ *\pL+ *`)
)

func compoundTime(text string) (float64, error) {
	if twoFields.MatchString(text) {
		return 0, fmt.Errorf("is ambiguous; write %s:00 for hours and minutes, or 0:%[1]s for minutes and seconds", text)
	}
	if parts := stopwatch.FindStringSubmatch(text); parts != nil {
		text = fmt.Sprintf("0%sd%sh%sm%ss", parts[1], parts[2], parts[3], parts[4])
	}
	terms := timeTerm.FindAllString(text, 8)
	if len(terms) == 0 || strings.Join(terms, "") != text {
		return 0, errNotNumber
	}
	var sum float64
	for _, term := range terms {
		amount, err := duration.term(term)
		if err != nil {
			return 0, err
		}
		sum += amount
	}
	return bounded(sum)
}

// term reads a number and the unit after it, if it has one.
func (q quantity) term(text string) (float64, error) {
	text = strings.TrimSpace(text)
	digits := strings.TrimRightFunc(text, unicode.IsLetter)
	amount, err := number(strings.TrimSpace(digits))
	if err != nil || len(digits) == len(text) {
		return amount, err
	}
	unit := strings.ToLower(text[len(digits):])
	factor, known := q.factors[unit]
	if !known && len(unit) > 2 {
		factor, known = q.factors[strings.TrimSuffix(unit, "s")]
	}
	if !known {
		return 0, errNotNumber
	}
	return bounded(amount * factor)
}

func (q quantity) explain(text string, err error) error {
	switch {
	case err == nil:
		return nil
	case strings.TrimSpace(text) == "":
		return fmt.Errorf("is empty; give %s, like %s", q.what, q.examples)
	case errors.Is(err, errNotNumber):
		return fmt.Errorf("%.40q is not %s; write it like %s", text, q.what, q.examples)
	}
	return fmt.Errorf("%.40q %w", text, err)
}
