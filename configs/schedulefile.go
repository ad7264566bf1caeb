package configs

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	maxScheduleBytes = 64 << 20
	maxScheduleSteps = 1_000_000
)

var (
	// Under one of these titles 01:30:00 is time since the start, not time of day.
	elapsedColumns = []string{"elapsed", "offset", "seconds", "time_s", "at_s", "start_s"}
	clockColumns   = []string{"clock", "time_of_day"}
	timeColumns    = slices.Concat([]string{"time"}, elapsedColumns, clockColumns, []string{"at", "start", "from", "t", "timestamp", "datetime", "date"})
	wattsColumns   = []string{"watts", "w", "limit", "budget", "power", "limit_w", "budget_w", "power_w", "budget_watts", "limit_watts"}
	endColumns     = []string{"end", "to", "until", "stop", "end_s", "end_time", "duration", "for"}
	zoneColumns    = []string{"zone", "tz", "timezone", "time_zone"}
	kiloColumns    = []string{"kw", "kilowatts", "limit_kw", "budget_kw", "power_kw"}
)

// scheduleReader reads a budget schedule.
type scheduleReader struct {
	schedule
	dates                   input.Dates
	rows                    *table.Reader
	date, time, watts, unit int
	// above is the date of the last row, as its clock showed it.
	above time.Time
}

// readSchedule reads times that do not give their zone as being in this one.
func readSchedule(path string, zone *time.Location) (*schedule, error) {
	data, err := input.ReadFile(path, maxScheduleBytes)
	if err != nil {
		return nil, err
	}
	s, err := parseSchedule(data, zone)
	return s, input.In(path, err)
}

func parseSchedule(data []byte, zone *time.Location) (*schedule, error) {
	s := scheduleReader{schedule: schedule{zone: zone}}
	// Any row may be the one that tells days from months, so all are seen first.
	err := s.each(data, func(row table.Row) error { return s.dates.See(s.timeOf(row)) })
	if err == nil {
		err = s.each(data, s.add)
	}
	switch {
	case err != nil:
	case len(s.steps) == 0:
		err = errors.New("the schedule is empty; give rows of time,watts")
	case s.kind == timeOfDay:
		err = s.orderDay()
	case s.kind == sinceStart && !s.titled(elapsedColumns):
		if err = input.CheckNotDayNumbers(s.steps[0].At, s.steps[len(s.steps)-1].At); err != nil {
			err = fmt.Errorf("%w, or title the column seconds", err)
		}
	}
	return &s.schedule, err
}

// titled reports whether the column of times has one of these names.
func (s *scheduleReader) titled(names []string) bool {
	return slices.Contains(names, s.rows.Columns[s.time].Name)
}

func (s *scheduleReader) each(data []byte, visit func(table.Row) error) error {
	if err := s.open(data); err != nil {
		return err
	}
	return s.rows.Each(visit)
}

func (s *scheduleReader) open(data []byte) (err error) {
	s.rows, err = table.Open(bytes.NewReader(data), slices.Concat(timeColumns, wattsColumns, kiloColumns)...)
	if errors.Is(err, table.ErrNoHeader) {
		s.rows, err = table.OpenBare(bytes.NewReader(data), "time", "watts")
	}
	if err != nil {
		return err
	}
	s.time, s.date, s.watts = s.rows.Index(timeColumns...), s.rows.Index("date"), s.rows.Index(wattsColumns...)
	if kilo := s.rows.Index(kiloColumns...); s.watts < 0 && kilo >= 0 {
		s.watts, s.rows.Columns[kilo].Unit = kilo, "kW"
	}
	if s.unit = s.rows.Index("unit", "units"); s.time < 0 || s.watts < 0 {
		return input.At(s.rows.HeaderLine, errors.New("a schedule needs the columns time and watts; rename them"))
	}
	if end := s.rows.Index(endColumns...); end >= 0 {
		return input.At(s.rows.HeaderLine, fmt.Errorf(`a limit holds until the next row, so the column %q would be ignored; remove it, and give each end a row with the limit "none"`, s.rows.Columns[end].Title))
	}
	if zone := s.rows.Index(zoneColumns...); zone >= 0 {
		return input.At(s.rows.HeaderLine, fmt.Errorf("the column %q would be ignored; remove it, and write 22:00+01:00 after a date or title the times \"time (UTC)\"", s.rows.Columns[zone].Title))
	}
	if err = s.takeZone(s.rows.Columns[s.time].Unit); err == nil && s.date >= 0 {
		err = s.takeZone(s.rows.Columns[s.date].Unit)
	}
	return input.At(s.rows.HeaderLine, err)
}

// takeZone applies what stands in brackets in a title, if that is no unit of time.
func (s *scheduleReader) takeZone(unit string) error {
	switch _, notUnit := input.ParseSeconds("1" + unit); {
	case slices.Contains([]string{"utc", "gmt", "z"}, input.Fold(unit)):
		s.zone = time.UTC
	case notUnit != nil && !slices.Contains([]string{"local", "iso", "unix", "epoch"}, input.Fold(unit)):
		return fmt.Errorf("%q is no unit of time, and as a zone may mean several offsets; give the times in UTC or with offsets, or leave it out for the scheduler's zone", unit)
	}
	return nil
}

func (s *scheduleReader) add(row table.Row) error {
	above := s.above
	kind, at, err := s.when(row)
	if err != nil {
		return err
	}
	if s.unit >= 0 && row.Cell(s.unit) != "" {
		s.rows.Columns[s.watts].Unit = row.Cell(s.unit)
	}
	watts, err := table.Parse(s.rows, row, s.watts, parseLimit)
	s.kind = cmp.Or(s.kind, kind)
	// Times that the clocks skip rise on paper, and come at one instant.
	rises := at > s.lastAt() || at == s.lastAt() && s.above.After(above)
	switch {
	case err != nil:
		return err
	case kind != s.kind:
		return fmt.Errorf("%.40q is a %s, but the first row has a %s; keep to one", row.Cell(s.time), kind, s.kind)
	case kind != timeOfDay && !rises:
		return fmt.Errorf("%.40q is not after the row above; put the rows in order of time", row.Cell(s.time))
	case len(s.steps) == maxScheduleSteps:
		return fmt.Errorf("past the limit of %d rows", maxScheduleSteps)
	}
	s.steps = append(s.steps, scheduler.BudgetStep{At: at, Watts: watts})
	return nil
}

func (s *scheduleReader) lastAt() units.Seconds {
	if len(s.steps) == 0 {
		return -units.Never
	}
	return s.steps[len(s.steps)-1].At
}

// parseLimit returns 0 for no limit, as a step has it. A user's 0 means the
// opposite, and is refused.
func parseLimit(text string) (units.Watts, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	watts, err := input.ParseWatts(text)
	if err == nil && watts == 0 {
		err = errors.New(`no cluster can keep to 0 W; to lift the budget, write "none"`)
	}
	return watts, err
}

// No run lasts this long, so such a number of seconds is a Unix time.
const unixTimes = 1e9

// timeOf joins the row's date and time, where they have a column each.
func (s *scheduleReader) timeOf(row table.Row) string {
	if s.date >= 0 && s.date != s.time {
		return strings.TrimSpace(row.Cell(s.date) + " " + row.Cell(s.time))
	}
	return row.Cell(s.time)
}

func (s *scheduleReader) when(row table.Row) (timeKind, units.Seconds, error) {
	text, column := s.timeOf(row), s.rows.Columns[s.time]
	if input.LooksLikeDate(text) || s.date != s.time && row.Cell(s.date) != "" {
		date, err := s.dates.Parse(text)
		s.above = date.Wall
		// In the hour that is repeated, a time is the first that comes after the row above.
		first, last := date.In(s.zone)
		if unixTime(first) <= s.lastAt() {
			first = last
		}
		return dated, unixTime(first), err
	}
	// Among times since the start, 24:00:00 is one more of them.
	if clock, ok := input.ParseClock(text); ok && !s.titled(elapsedColumns) && (s.kind != sinceStart || clock < 24*time.Hour) {
		return timeOfDay, units.SecondsOf(clock), nil
	}
	at, err := table.Parse(s.rows, row, s.time, input.ParseSeconds)
	if at >= unixTimes {
		return dated, at, err
	}
	if column.Unit == "" && !s.titled(elapsedColumns) && lacksSeparators(text) {
		err = fmt.Errorf("%.40q may be seconds, or a time of day or a date; write it like 06:00 or 2026-03-31, or title the column seconds", text)
	}
	if s.date == s.time {
		err = fmt.Errorf("%.40q is not a date; write it like 2026-03-31 22:00, or title the column seconds", text)
	}
	return sinceStart, at, err
}

// lacksSeparators reports whether a number looks like 0600, 06.00 or 20261225.
func lacksSeparators(text string) bool {
	if len(text) == 8 && strings.HasPrefix(text, "20") {
		_, err := time.Parse("20060102", text)
		return err == nil
	}
	return len(text) > 3 && text[0] == '0' && text[1] >= '0' && text[1] <= '9'
}

// orderDay sorts times of day, with 24:00 as 00:00, and checks them.
func (s *scheduleReader) orderDay() error {
	const day, fewHours = 24 * 3600, 5 * 3600
	byTime := func(a, b scheduler.BudgetStep) int { return cmp.Compare(a.At, b.At) }
	slices.SortFunc(s.steps, byTime)
	switch weekday := s.rows.Index("day", "days", "weekday", "day_of_week"); {
	case weekday >= 0:
		return fmt.Errorf("times of day repeat every day, so the column %q would be ignored; remove it, or give dates", s.rows.Columns[weekday].Title)
	case len(s.steps) > maxTimesOfDay:
		return fmt.Errorf("past the limit of %d times of day", maxTimesOfDay)
	case s.steps[0].At == 0 && s.lastAt() > 0 && s.lastAt() < fewHours && !s.titled(clockColumns): // as a stopwatch's would
		return errors.New("these may be times of day or times since the start; title the column clock or elapsed")
	}
	for i := len(s.steps) - 1; i >= 0 && s.steps[i].At == day; i-- {
		s.steps[i].At = 0
	}
	slices.SortFunc(s.steps, byTime)
	for i := 1; i < len(s.steps); i++ {
		if s.steps[i].At == s.steps[i-1].At && s.steps[i].Watts != s.steps[i-1].Watts {
			clock := time.Time{}.Add(s.steps[i].At.Duration())
			return fmt.Errorf("%s has two limits; remove one", clock.Format(time.TimeOnly))
		}
	}
	return nil
}
