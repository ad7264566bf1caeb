package gridfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

var (
	// Times are looked for under these titles, in this order, less any zone or unit.
	elapsedTitles = []string{"elapsed", "offset", "seconds"}
	timeTitles    = slices.Concat([]string{"time"}, elapsedTitles, []string{
		"datetime", "date time", "timestamp", "start", "from", "mtu", "start timestamp", "start time", "point time", "valid from", "interval start", "date",
	})
	endTitles = []string{"end", "to", "until", "end timestamp", "end time", "valid to", "interval end"}
	qualified = regexp.MustCompile(`^(.+?)(?: (utc|gmt|z|cet|cet per cest|local|iso|unix|s|min|h|hours|minutes))?$`)
)

// times reads when rows begin and end.
type times struct {
	*sheet
	dates            input.Dates
	zone             *time.Location
	start, date, end int
	qualifier        string
	// plain is set for our own titles, and elapsed for one that rules out dates.
	plain, elapsed, dated bool
	seen                  map[units.Seconds]bool
}

func newTimes(s *sheet, zone *time.Location) (t *times, err error) {
	t = &times{sheet: s, zone: zone, seen: map[units.Seconds]bool{}}
	if t.start, t.qualifier = s.find(timeTitles...); t.start < 0 {
		return nil, input.At(s.line, errors.New(`no column has times in a zone that is known; title it elapsed, time or "time (UTC)"`))
	}
	t.end, _ = s.find(endTitles...)
	date, dateZone := s.find("date")
	if t.date = date; date == t.start {
		t.date = -1
	}
	elapsed, _ := s.find(elapsedTitles...)
	own, _ := s.find("time")
	t.elapsed, t.plain = t.start == elapsed, t.start == elapsed || t.start == own
	switch cmp.Or(t.qualifier, dateZone) {
	case "utc", "gmt", "z":
		t.zone = time.UTC
	case "cet", "cet per cest": // Markets mean the clock of Brussels by either.
		t.zone, err = time.LoadLocation("Europe/Brussels")
	}
	for _, row := range s.rows {
		from, _ := t.cells(row)
		err = cmp.Or(err, input.At(row.Line, t.dates.See(from)))
	}
	return t, err
}

var summerOrWinter = strings.NewReplacer(" (CEST)", "+02:00", " (CET)", "+01:00")

// cells returns the text of a row's start, and of its end if it has one.
func (t *times) cells(row table.Row) (from, to string) {
	from, to, _ = strings.Cut(summerOrWinter.Replace(row.Cell(t.start)), " - ")
	if to = cmp.Or(to, row.Cell(t.end)); t.date >= 0 && !input.LooksLikeDate(from) {
		if from = strings.TrimSpace(row.Cell(t.date) + " " + from); to != "" && !input.LooksLikeDate(to) {
			to = row.Cell(t.date) + " " + to
		}
	}
	return from, to
}

// of returns a row's start, and its end or 0.
func (t *times) of(row table.Row) (from, to units.Seconds, err error) {
	start, end := t.cells(row)
	first, last, dated, err := t.parse(row, t.start, start)
	if err != nil {
		return 0, 0, err
	}
	if len(t.seen) > 0 && dated != t.dated {
		return 0, 0, fmt.Errorf("%.40q mixes dates with times since the start; keep to one", start)
	}
	// When the clocks go back, a time that has been seen is its second coming.
	if from = first; t.seen[first] {
		from = last
	}
	if t.dated, t.seen[from] = dated, true; end == "" {
		return from, 0, nil
	}
	if to, last, _, err = t.parse(row, t.end, end); to <= from {
		to = last
	}
	if _, clock := input.ParseClock(end[strings.LastIndexByte(end, ' ')+1:]); to < from && t.date >= 0 && clock {
		to += 24 * 3600 // The date is that of the start.
	}
	if err == nil && to < from {
		err = fmt.Errorf("it ends at %.40q, before it begins; mend the row", end)
	}
	return from, to, err
}

// parse returns the instants that a cell may mean, which differ when the clocks go back.
func (t *times) parse(row table.Row, column int, text string) (first, last units.Seconds, dated bool, err error) {
	// No run lasts this long, so such a number is a Unix time, in seconds or in thousandths.
	const unixSeconds, unixMillis = 1e9, 1e12
	if input.LooksLikeDate(text) {
		date, err := t.dates.Parse(text)
		a, b := date.In(t.zone)
		return unix(a), unix(b), true, err
	}
	if _, clock := input.ParseClock(text); clock && !t.elapsed {
		return 0, 0, false, fmt.Errorf("%.40q has no date; write it like 2026-03-31 22:00, or title the column elapsed", text)
	}
	if whole, err := input.ParseInt(text); err == nil && whole >= unixSeconds {
		if first = units.Seconds(whole); whole >= unixMillis {
			first /= 1000
		}
		return first, first, true, nil
	}
	if _, notNumber := input.ParseSeconds(text); t.dated && notNumber != nil {
		_, err = t.dates.Parse(text)
		return 0, 0, true, err
	}
	if text == row.Cell(column) {
		text, err = t.number(row, column)
	}
	if _, bare := input.ParseNumber(text); bare == nil && slices.Contains([]string{"min", "minutes", "h", "hours"}, t.qualifier) {
		text += t.qualifier
	}
	if err == nil {
		first, err = input.ParseSeconds(text)
	}
	return first, first, first >= unixSeconds, input.About(t.titles[t.start], err)
}

func unix(t time.Time) units.Seconds { return units.Seconds(t.UnixMilli()) / 1000 }
