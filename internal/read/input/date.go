package input

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A spelling is a way to write a date. Its pattern captures the three parts, and
// then the time of day.
type spelling struct {
	pattern *regexp.Regexp
	// orders are those that its parts may be in.
	orders []order
	// customary says that the first order holds unless the file rules it out.
	customary bool
}

// An order is the layout of a date's parts, with M for the month and Y for the year.
type order string

const (
	dayFirst   order = "2 M Y"
	monthFirst order = "M 2 Y"
	yearFirst  order = "Y M 2"
)

func datePattern(date string) *regexp.Regexp {
	const weekday, clock = `(?:\pL{2,9}\.?,? )?`, `(?:(?:[T_]|,? +at +|,? +)(\d.*))?`
	return regexp.MustCompile(`(?i)^` + weekday + date + clock + `$`)
}

var spellings = []spelling{
	{datePattern(`(\d{4})[-/.] ?(\d\d?|\pL{3,9})[-/.] ?(\d\d?)\.?`), []order{yearFirst}, true},
	{datePattern(`(\d\d?)\. ?(\d\d?)\. ?(\d{4}|\d\d)\.?`), []order{dayFirst, monthFirst}, true},
	{datePattern(`(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)`), []order{dayFirst, monthFirst, yearFirst}, false},
	{datePattern(`(\d\d?)(?:st|nd|rd|th|\.)?[-/ ](\pL{3,9})\.?,?[-/ ](\d{4}|\d\d)`), []order{dayFirst}, true},
	{datePattern(`(\pL{3,9})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4}|\d\d)`), []order{monthFirst}, true},
}

// date is a text that has been cut up by its spelling.
type date struct {
	spelling
	parts []string
	clock string
}

// cutDate spares numbers and ISO dates the patterns, which would take most of
// the time of reading a row.
func cutDate(text string) (date, bool) {
	if !strings.ContainsAny(text, "-/ ") && strings.Count(text, ".") < 2 {
		return date{}, false
	}
	if len(text) > 11 && text[4] == '-' && text[7] == '-' && (text[10] == ' ' || text[10] == 'T') && text[11] >= '0' && text[11] <= '9' {
		return date{spellings[0], []string{text[:4], text[5:7], text[8:10]}, text[11:]}, true
	}
	for _, s := range spellings {
		if found := s.pattern.FindStringSubmatch(text); found != nil {
			return date{s, found[1:4], found[4]}, true
		}
	}
	return date{}, false
}

// in returns the day that d is if its parts are in this order.
func (d date) in(o order) (time.Time, bool) {
	text := strings.Replace(strings.ToLower(strings.Join(d.parts, " ")), "sept ", "sep ", 1)
	for _, month := range []string{"1", "Jan", "January"} {
		for _, year := range []string{"2006", "06"} {
			layout := strings.Replace(strings.Replace(string(o), "M", month, 1), "Y", year, 1)
			if day, err := time.Parse(layout, text); err == nil {
				return day, true
			}
		}
	}
	return time.Time{}, false
}

// LooksLikeDate reports whether text is meant as a date, readable or not.
func LooksLikeDate(text string) bool {
	_, ok := cutDate(text)
	return ok
}

// Dates reads the dates of one file, where 25/12/2026 in any row settles what
// 01/02/2026 means in the others. [Dates.See] them all before parsing any.
type Dates struct {
	// ruledOut has, for each reading that the file does not bear, a date that shows it.
	ruledOut map[reading]string
}

type reading struct {
	pattern *regexp.Regexp
	order   order
}

// See learns from text, if it is a date, which orders the file cannot be in.
func (f *Dates) See(text string) error {
	d, _ := cutDate(text)
	if len(d.orders) < 2 {
		return nil
	}
	if _, err := f.days(d, text); err != nil {
		return err
	}
	if f.ruledOut == nil {
		f.ruledOut = map[reading]string{}
	}
	for _, o := range d.orders {
		if _, fits := d.in(o); !fits && f.ruledOut[reading{d.pattern, o}] == "" {
			f.ruledOut[reading{d.pattern, o}] = text
		}
	}
	return nil
}

// Parse reads a date with an optional time of day and zone offset. A date that
// the file leaves two readings is refused.
func (f *Dates) Parse(text string) (Date, error) {
	d, _ := cutDate(text)
	days, err := f.days(d, text)
	if err != nil {
		return Date{}, err
	}
	if len(days) > 1 && !d.customary {
		const inWords = "2 January 2006"
		return Date{}, fmt.Errorf("%.40q may be %s or %s, and no other row settles which; write it like %s",
			text, days[0].Format(inWords), days[1].Format(inWords), days[0].Format(time.DateOnly))
	}
	return onDay(days[0], d.clock)
}

// days returns the days that d may be in this file, of which there is at least one.
func (f *Dates) days(d date, text string) ([]time.Time, error) {
	var days []time.Time
	var clash string
	for _, o := range d.orders {
		switch day, fits := d.in(o); {
		case !fits || slices.ContainsFunc(days, day.Equal):
		case f.ruledOut[reading{d.pattern, o}] != "":
			clash = f.ruledOut[reading{d.pattern, o}]
		default:
			days = append(days, day)
		}
	}
	switch {
	case days != nil:
		return days, nil
	case clash != "":
		return nil, fmt.Errorf("%.40q has its day and month in another order than %.40q above; write every date like 2026-03-31", text, clash)
	}
	return nil, fmt.Errorf("%.40q is not a date; write it like 2026-03-31 22:00", text)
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
