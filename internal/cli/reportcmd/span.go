package reportcmd

import (
	"cmp"
	"fmt"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// openOne returns a run, or the span of it that was asked for, and where its report goes.
func (c *reportCommand) openOne(dir string) (run *logs.Run, out string, err error) {
	if c.from+c.to == "" {
		run, err = open(dir)
		return run, cmp.Or(c.out, dir), err
	}
	meta, err := logs.ReadMeta(dir)
	if err != nil || !meta.Governs {
		return nil, "", fault.Input(cmp.Or(err, fmt.Errorf("%s is not a governor's directory, and is reported whole; leave out --from and --to", dir)))
	}
	from, badFrom := moment("--from", c.from, meta.Start, 0)
	to, badTo := moment("--to", c.to, meta.Start, units.Never)
	if err = cmp.Or(badFrom, badTo); err == nil {
		run, err = logs.OpenWindow(dir, logs.Window{From: max(from, 0), To: to})
	}
	if err != nil {
		return nil, "", fault.Input(err)
	}
	if _, _, ok := run.Span(); !ok {
		return nil, "", fault.Inputf("%s has no logs of that span; it began at %s, and --from must come before --to", dir, meta.Start.Local().Format(time.DateTime))
	}
	out = cmp.Or(c.out, filepath.Join(dir, "span"))
	return run, out, unwritable(run.SaveTables(out))
}

// moment reads a date, or a time from the run's start.
func moment(flag, text string, start time.Time, otherwise units.Seconds) (at units.Seconds, err error) {
	switch {
	case text == "":
		return otherwise, nil
	case input.LooksLikeDate(text):
		var date input.Date
		date, err = new(input.Dates).Parse(text)
		first, _ := date.In(time.Local)
		at = units.SecondsOf(first.Sub(start))
	default:
		at, err = input.ParseSeconds(text)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", flag, err)
	}
	return at, nil
}
