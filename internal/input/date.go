package input

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var (
	dateAndClock = regexp.MustCompile(`^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ]\pL{3,}[- ]\d{4}|\pL{3,} \d{1,2}, \d{4})(?:[T ] *(.+))?$`)
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM", "3:04PM"}
	zoneLayouts  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"}
)

// LooksLikeDate reports whether text is meant as a date, readable or not.
func LooksLikeDate(text string) bool { return dateAndClock.MatchString(text) }

// ParseDate reads a date with an optional time of day and zone offset. Without
// an offset it is in zone. A date such as 01/02/2026 has two readings, and is
// refused.
func ParseDate(text string, zone *time.Location) (time.Time, error) {
	if strings.HasSuffix(text, " UTC") {
		zone = time.UTC
	}
	for _, date := range dateLayouts {
		for _, offset := range zoneLayouts {
			for _, clock := range clockLayouts {
				for _, between := range []string{"T", " "} {
					if t, err := time.ParseInLocation(date+between+clock+offset, text, zone); err == nil {
						return t, nil
					}
				}
			}
		}
		if t, err := time.ParseInLocation(date, text, zone); err == nil {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a date whose day and month are certain; write it like 2026-03-31 22:00", text)
}

// ParseClock reads a time of day, such as "22:00" or "10:00 PM".
func ParseClock(text string) (time.Time, bool) {
	for _, layout := range clockLayouts {
		if t, err := time.Parse(layout, strings.ToUpper(text)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// CheckNotDayNumbers refuses times in seconds, from first to last, that are far
// likelier to be a spreadsheet's dates, which count days since 1900.
func CheckNotDayNumbers[T ~float64](first, last T) error {
	const year2000, year2050, twoYears = 36526, 54789, 731
	if first < year2000 || last > year2050 || last == first || last-first > twoYears {
		return nil
	}
	return fmt.Errorf("times such as %v look like a spreadsheet's day numbers; format them as dates like 2026-03-31 22:00", float64(first))
}
