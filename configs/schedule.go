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
	// A schedule of times of day repeats for this many days.
	scheduleDays = 366
)

var (
	// Under one of these titles 01:30:00 is time since the start, not time of day.
	elapsedColumns = []string{"elapsed", "offset", "seconds", "time_s", "at_s", "start_s"}
	clockColumns   = []string{"clock", "time_of_day"}
	timeColumns    = slices.Concat([]string{"time"}, elapsedColumns, clockColumns, []string{"at", "start", "from", "t", "timestamp", "datetime", "date"})
	wattsColumns   = []string{"watts", "w", "limit", "budget", "power", "limit_w", "budget_w", "power_w", "budget_watts", "limit_watts"}
	endColumns     = []string{"end", "to", "until", "stop", "end_s", "end_time", "duration", "for"}
	kiloColumns    = []string{"kw", "kilowatts", "limit_kw", "budget_kw", "power_kw"}
)

// timeKind is a way to write a schedule's times. One file keeps to one.
type timeKind string

const (
	sinceStart timeKind = "time since the start"
	timeOfDay  timeKind = "time of day"
	dated      timeKind = "date"
)

// schedule is a budget schedule that is being read. For times of day, a step's
// At counts from midnight.
type schedule struct {
	start             time.Time
	dates             input.Dates
	rows              *table.Reader
	date, time, watts int
	kind              timeKind
	steps             []scheduler.BudgetStep
}

func readSchedule(path string, start time.Time) ([]scheduler.BudgetStep, error) {
	data, err := input.ReadFile(path, maxScheduleBytes)
	if err != nil {
		return nil, err
	}
	steps, err := parseSchedule(data, start)
	return steps, input.In(path, err)
}

func parseSchedule(data []byte, start time.Time) ([]scheduler.BudgetStep, error) {
	s := schedule{start: start}
	// Any row may be the one that tells days from months, so all are seen first.
	if err := s.each(data, func(row table.Row) error { return s.dates.See(s.timeOf(row)) }); err != nil {
		return nil, err
	}
	if err := s.each(data, s.add); err != nil {
		return nil, err
	}
	if len(s.steps) == 0 {
		return nil, errors.New("the schedule is empty; give rows of time,watts")
	}
	if s.kind == timeOfDay {
		return s.daily()
	}
	if s.kind == sinceStart && !slices.Contains(elapsedColumns, s.rows.Columns[s.time].Name) {
		if err := input.CheckNotDayNumbers(s.steps[0].At, s.steps[len(s.steps)-1].At); err != nil {
			return nil, fmt.Errorf("%w, or title the column seconds", err)
		}
	}
	return fromStart(s.steps), nil
}

func (s *schedule) each(data []byte, visit func(table.Row) error) error {
	if err := s.open(data); err != nil {
		return err
	}
	return s.rows.Each(visit)
}

func (s *schedule) open(data []byte) (err error) {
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
	if s.time < 0 || s.watts < 0 {
		return input.At(s.rows.HeaderLine, errors.New("a schedule needs the columns time and watts; rename them"))
	}
	if end := s.rows.Index(endColumns...); end >= 0 {
		return input.At(s.rows.HeaderLine, fmt.Errorf(`a limit holds until the next row, so the column %q would be ignored; remove it, and give each end a row with the limit "none"`, s.rows.Columns[end].Title))
	}
	return input.At(s.rows.HeaderLine, s.takeZone(s.rows.Columns[s.time].Unit))
}

// takeZone applies a time zone that stands in the title of the times.
func (s *schedule) takeZone(unit string) error {
	switch zone := strings.ToUpper(unit); {
	case zone == "UTC" || zone == "GMT" || zone == "Z":
		s.start = s.start.UTC()
	case strings.HasSuffix(zone, "T"):
		return fmt.Errorf("%q may mean several offsets; give the times in UTC or with offsets, or leave it out for the scheduler's zone", unit)
	}
	return nil
}

func (s *schedule) add(row table.Row) error {
	kind, at, err := s.when(row)
	if err != nil {
		return err
	}
	watts, err := table.Parse(s.rows, row, s.watts, parseLimit)
	s.kind = cmp.Or(s.kind, kind)
	switch {
	case err != nil:
		return err
	case kind != s.kind:
		return fmt.Errorf("%q is a %s, but the first row has a %s; keep to one", row.Cell(s.time), kind, s.kind)
	case kind != timeOfDay && len(s.steps) > 0 && at <= s.steps[len(s.steps)-1].At:
		return fmt.Errorf("%q is not after the row above; put the rows in order of time", row.Cell(s.time))
	case len(s.steps) == maxScheduleSteps:
		return fmt.Errorf("past the limit of %d rows", maxScheduleSteps)
	}
	s.steps = append(s.steps, scheduler.BudgetStep{At: at, Watts: watts})
	return nil
}

// parseLimit returns 0 for no limit, as a step has it. A user's 0 means the
// opposite, and is refused.
func parseLimit(text string) (units.Watts, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	watts, err := units.ParseWatts(text)
	if err == nil && watts == 0 {
		err = errors.New(`no cluster can keep to 0 W; to lift the budget, write "none"`)
	}
	return watts, err
}

// No run lasts this long, so such a number of seconds is a Unix time.
const unixTimes = 1e9

// timeOf joins the row's date and time, where they have a column each.
func (s *schedule) timeOf(row table.Row) string {
	if s.date >= 0 && s.date != s.time {
		return strings.TrimSpace(row.Cell(s.date) + " " + row.Cell(s.time))
	}
	return row.Cell(s.time)
}

func (s *schedule) when(row table.Row) (timeKind, units.Seconds, error) {
	text, column := s.timeOf(row), s.rows.Columns[s.time]
	if input.LooksLikeDate(text) || s.date != s.time && row.Cell(s.date) != "" {
		date, err := s.dates.Parse(text, s.start.Location())
		return dated, units.SecondsOf(date.Sub(s.start)), err
	}
	if clock, ok := input.ParseClock(text); ok && !slices.Contains(elapsedColumns, column.Name) {
		return timeOfDay, units.Seconds(clock.Hour()*3600 + clock.Minute()*60 + clock.Second()), nil
	}
	at, err := table.Parse(s.rows, row, s.time, units.ParseSeconds)
	if at >= unixTimes {
		return dated, at - units.Seconds(s.start.UnixMilli())/1000, err
	}
	if column.Unit == "" && !slices.Contains(elapsedColumns, column.Name) && compact(text) {
		err = fmt.Errorf("%.40q may be seconds, or a time of day or a date; write it like 06:00 or 2026-03-31, or title the column seconds", text)
	}
	if s.date == s.time {
		err = fmt.Errorf("%.40q is not a date; write it like 2026-03-31 22:00, or title the column seconds", text)
	}
	return sinceStart, at, err
}

// compact reports whether a number looks like 0600, 06.00 or 20261225.
func compact(text string) bool {
	if strings.HasPrefix(text, "20") {
		_, err := time.Parse("20060102", text)
		return err == nil
	}
	return len(text) > 3 && text[0] == '0' && text[1] >= '0' && text[1] <= '9'
}

// daily repeats the steps from the day before the start, whose last one may
// still hold. It goes by the calendar, and so follows daylight saving.
func (s *schedule) daily() ([]scheduler.BudgetStep, error) {
	byTime := func(a, b scheduler.BudgetStep) int { return cmp.Compare(a.At, b.At) }
	slices.SortFunc(s.steps, byTime)
	if len(s.steps)*scheduleDays > maxScheduleSteps {
		return nil, fmt.Errorf("past the limit of %d times of day", maxScheduleSteps/scheduleDays)
	}
	if s.mayBeElapsed() {
		return nil, errors.New("these may be times of day or times since the start; title the column clock or elapsed")
	}
	for i := 1; i < len(s.steps); i++ {
		if s.steps[i].At == s.steps[i-1].At && s.steps[i].Watts != s.steps[i-1].Watts {
			clock := time.Time{}.Add(s.steps[i].At.Duration())
			return nil, fmt.Errorf("%s has two limits; remove one", clock.Format(time.TimeOnly))
		}
	}
	var steps []scheduler.BudgetStep
	year, month, today := s.start.Date()
	for day := today - 1; day <= today+scheduleDays; day++ {
		for _, step := range s.steps {
			at := time.Date(year, month, day, 0, 0, int(step.At), 0, s.start.Location())
			steps = append(steps, scheduler.BudgetStep{At: units.SecondsOf(at.Sub(s.start)), Watts: step.Watts})
		}
	}
	slices.SortStableFunc(steps, byTime)
	return fromStart(steps), nil
}

// mayBeElapsed reports whether times of day start at 0:00 and end within hours,
// as a stopwatch's would, under a title that does not say which they are.
func (s *schedule) mayBeElapsed() bool {
	const fewHours = 5 * 3600
	last := s.steps[len(s.steps)-1].At
	return s.steps[0].At == 0 && last > 0 && last < fewHours && !slices.Contains(clockColumns, s.rows.Columns[s.time].Name)
}

// fromStart drops the steps that were over before the start, and those that
// change nothing.
func fromStart(steps []scheduler.BudgetStep) []scheduler.BudgetStep {
	for len(steps) > 1 && steps[1].At <= 0 {
		steps = steps[1:]
	}
	steps[0].At = max(steps[0].At, 0)
	return slices.CompactFunc(steps, func(a, b scheduler.BudgetStep) bool { return a.Watts == b.Watts })
}
