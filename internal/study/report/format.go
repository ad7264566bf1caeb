package report

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/rheostat-sched/rheostat/units"
)

const unknown = "unknown"

func watts(w float64) string   { return units.Watts(w).String() }
func joules(j float64) string  { return units.Joules(j).String() }
func seconds(s float64) string { return units.Seconds(s).String() }

// nonzero writes an amount in a unit, and never one that is above zero as zero.
func nonzero(in units.Unit, amount float64) string {
	if least := in.Size * math.Pow10(-in.Places); amount > 0 && amount < least {
		return "<" + in.Format(least)
	}
	return in.Format(amount)
}

func nonzeroSeconds(s float64) string { return nonzero(units.UnitFor("s", s), s) }

// percent writes a share. Only none is 0 %, and only all is 100 %.
func percent(share float64) string {
	switch {
	case share > 0 && share < 0.001:
		return "<0.1 %"
	case share > 0.999 && share < 1:
		return "99.9 %"
	}
	return decimal(100*share, 1) + " %"
}

// decimal rounds a number, and writes it with no trailing zeros.
func decimal(value float64, places int) string {
	scale := math.Pow10(places)
	return strconv.FormatFloat(math.Round(value*scale)/scale, 'f', -1, 64)
}

// count writes a number in groups of three digits.
func count(n int) string {
	digits := strconv.Itoa(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return count(n) + " " + noun
}

// phrase joins the parts that are not empty with commas.
func phrase(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ", ")
}

// listFew lists the first few names, and counts the rest.
func listFew(names []string) string {
	const few = 4
	if len(names) <= few {
		return strings.Join(names, "; ")
	}
	return strings.Join(names[:few-1], "; ") + " and " + count(len(names)-few+1) + " more"
}

// truncate makes a user's text one line of bounded length, with nothing in it that
// a terminal would act on.
func truncate(text string, most int) string {
	var kept []rune
	for _, r := range text {
		if len(kept) == most {
			return string(kept) + "…"
		} else if !unicode.IsGraphic(r) {
			r = ' '
		}
		kept = append(kept, r)
	}
	return string(kept)
}

// The most characters of a name and of a message that are shown.
const (
	nameLength    = 80
	messageLength = 400
)
