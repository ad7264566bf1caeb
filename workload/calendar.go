package workload

import (
	"cmp"
	"strconv"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// calendar reads a trace's dates. It must see them all first, since any of them may be
// the one that tells days from months.
type calendar struct {
	input.Dates
	// zone is that of the dates that give no offset.
	zone *time.Location
}

func (h *history) newCalendar() calendar { return calendar{zone: cmp.Or(h.opts.Zone, time.UTC)} }

// unixTime reads a number of seconds too large to be anything but a Unix time.
func unixTime(text string) (units.Seconds, bool) {
	at, err := strconv.ParseFloat(text, 64)
	return units.Seconds(at), err == nil && at >= 1e9 && at <= float64(units.Longest)
}

func isDate(text string) bool {
	_, unix := unixTime(text)
	return unix || input.LooksLikeDate(text)
}

// at returns a date as seconds since 1970.
func (c *calendar) at(text string) (units.Seconds, error) {
	if at, ok := unixTime(text); ok {
		return at, nil
	}
	date, err := c.Parse(text)
	if err != nil {
		return 0, err
	}
	first, _ := date.In(c.zone)
	return units.Seconds(first.UnixMilli()) / 1000, nil
}

// startAtFirstJob takes arrivals that count from 1970, and dates the workload by the earliest.
func (h *history) startAtFirstJob() {
	if len(h.jobs) == 0 {
		return
	}
	first := units.Never
	for i := range h.jobs {
		first = min(first, h.jobs[i].submit)
	}
	for i := range h.jobs {
		h.jobs[i].submit = thousandths(h.jobs[i].submit - first)
	}
	h.startAt(time.UnixMilli(int64(units.ToMilli(first))))
}

func (h *history) startAt(start time.Time) {
	h.Start = start.In(h.newCalendar().zone)
	h.note("the trace runs on its own dates, from %s", h.Start.Format("2006-01-02 15:04:05 MST"))
}
