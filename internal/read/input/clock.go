package input

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

var (
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05PM", "3:04PM", "3PM"}
	// Only after a date is 18.00 sure to be a time of day.
	dottedLayouts = []string{"15.04.05", "15.04"}
	zoneLayouts   = []string{"", "Z07:00", "Z0700", "Z07"}

	// tighten takes a time in upper case to the spelling of the layouts.
	tighten = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "A.M.", "AM", "P.M.", "PM", "UTC+", "+", "UTC-", "-", "GMT+", "+", "GMT-", "-", "UTC", "Z", "GMT", "Z")
)

// ParseClock reads a time of day, such as "22:00" or "10:00 PM".
func ParseClock(text string) (time.Time, bool) {
	text = tighten.Replace(strings.ToUpper(text))
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// onDay reads what follows a date: nothing, or a time of day that is in zone
// unless it has an offset.
func onDay(day time.Time, clock string, zone *time.Location) (time.Time, error) {
	text := day.Format(time.DateOnly) + " " + cmp.Or(tighten.Replace(strings.ToUpper(clock)), "0:00")
	for _, offset := range zoneLayouts {
		for _, layout := range slices.Concat(clockLayouts, dottedLayouts) {
			if t, err := time.ParseInLocation(time.DateOnly+" "+layout+offset, text, zone); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time of day; write it like 22:00, 10:00 PM or, with its zone, 22:00+01:00", clock)
}
