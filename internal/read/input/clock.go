package input

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

var (
	clockLayouts = []string{"15:04", "15:04:05", "3:04:05PM", "3:04PM", "3PM"}
	// Only after a date is 18.00 sure to be a time of day.
	datedLayouts = slices.Concat(clockLayouts, []string{"15.04.05", "15.04"})

	// normalise takes a time in upper case to the spelling of the layouts.
	normalise = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "A.M.", "AM", "P.M.", "PM", "UTC+", "+", "UTC-", "-", "GMT+", "+", "GMT-", "-", "UTC", "Z", "GMT", "Z")
)

// ParseClock reads a time of day, such as "22:00", "10:00 PM" or "24:00", as the
// time since midnight.
func ParseClock(text string) (time.Duration, bool) {
	if !strings.ContainsAny(text, ":mM") {
		return 0, false
	}
	return sinceMidnight(normalise.Replace(strings.ToUpper(text)), clockLayouts)
}

func sinceMidnight(text string, layouts []string) (time.Duration, bool) {
	if slices.Contains([]string{"24:00", "24:00:00", "24.00"}, text) {
		_, ok := sinceMidnight("00"+text[2:], layouts)
		return 24 * time.Hour, ok
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)), true
		}
	}
	return 0, false
}

// Date is a day and a time of day, with or without a zone.
type Date struct {
	// Wall is what a clock shows, as if that were in UTC.
	Wall time.Time
	// zone is nil unless the text gave an offset.
	zone *time.Location
}

// onDay reads what follows a date: nothing, or a time of day and maybe an offset.
func onDay(day time.Time, clock string) (Date, error) {
	date := Date{Wall: day}
	if clock == "" {
		return date, nil
	}
	text := normalise.Replace(strings.ToUpper(clock))
	if i := strings.IndexAny(text, "Z+-"); i >= 0 {
		for _, layout := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout, text[i:]); err == nil {
				text, date.zone = text[:i], time.FixedZone(t.Zone())
				break
			}
		}
	}
	since, ok := sinceMidnight(text, datedLayouts)
	if !ok {
		return date, fmt.Errorf("%.40q is not a time of day; write it like 22:00, 10:00 PM or, with its zone, 22:00+01:00", clock)
	}
	date.Wall = day.Add(since)
	return date, nil
}

// In returns when the clocks of zone first and last show d, unless d has an
// offset of its own. The two differ in the hour that is repeated when clocks go
// back. For a time that they skip, both are the instant at which they do.
func (d Date) In(zone *time.Location) (first, last time.Time) {
	if d.zone != nil {
		zone = d.zone
	}
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(d.Wall.Add(-24*time.Hour)), offsetAt(d.Wall.Add(24*time.Hour))
	first, last = d.Wall.Add(-before), d.Wall.Add(-after)
	if before == after {
		return first, last
	}
	switch firstHolds, lastHolds := offsetAt(first) == before, offsetAt(last) == after; {
	case firstHolds && lastHolds:
		return first, last
	case firstHolds:
		return first, first
	case lastHolds:
		return last, last
	}
	change, _ := first.In(zone).ZoneBounds()
	return change, change
}
