package input

import (
	"strings"
	"testing"
	"time"
)

var plusOne = time.FixedZone("", 3600)

// firstOf reads the first of a file's dates, which have | between them.
func firstOf(file string) (time.Time, error) {
	var dates Dates
	texts := strings.Split(file, "|")
	for _, text := range texts {
		if err := dates.See(text); err != nil {
			return time.Time{}, err
		}
	}
	date, err := dates.Parse(texts[0])
	first, _ := date.In(plusOne)
	return first, err
}

func TestOneDateInManySpellings(t *testing.T) {
	want := time.Date(2026, 9, 1, 22, 0, 0, 0, plusOne)
	for _, file := range []string{
		"2026-09-01T22:00:00", "2026-09-01 22:00", "2026-09-01T24:00+03", "2026-09-01t21:00:00z", "2026-09-01 21:00:00 UTC", "2026-09-01T23:00:00.000+02:00",
		"2026-09-01 23:00 UTC+02:00", "2026-09-01 16:00 -0500", "2026/9/1 10:00 PM", "2026.09.01. 22:00", "2026-Sep-01 10pm",
		"01.09.2026 22:00", "1. 9. 2026, 22.00", "01.09.26 22:00", "09.01.2026 22:00|12.25.2026",
		"1 Sep 2026 22:00:00", "01-SEP-26 22:00", "1st Sept 2026 10 p.m.", "1. September 2026 22:00", "Tue, 01 Sep 2026 21:00:00 GMT",
		"September 1, 2026 at 10:00\u202fPM", "Tuesday, Sep. 1st 2026 22:00",
		"01/09/2026 22:00|25/12/2026", "09/01/2026 10:00 pm|12/25/2026", "1-9-2026 22:00|13-9-2026", "9/1/26 22:00|9/13/26",
	} {
		if got, err := firstOf(file); !got.Equal(want) {
			t.Errorf("%q gave %v, %v; want %v", file, got, err, want)
		}
	}
	if got, err := firstOf("03/03/2026"); !got.Equal(time.Date(2026, 3, 3, 0, 0, 0, 0, plusOne)) {
		t.Errorf("a date that reads the same both ways gave %v, %v", got, err)
	}
}

func TestDoubtfulDatesAreRefusedWithTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"01/02/2026|03/04/2026": "may be 1 February 2026 or 2 January 2026, and no other row settles which; write it like 2026-02-01",
		"01/02/2026|25.12.2026": "may be",
		"25/12/26":              "may be 25 December 2026 or 26 December 2025",
		"25/12/2026|12/26/2026": `"12/26/2026" has its day and month in another order than "25/12/2026"`,
		"31/02/2026":            "is not a date",
		"2026-03-01 24:01":      "is not a time of day",
		"1 Mai 2026":            "is not a date",
		"2026-03-01 22:00 CST":  `"22:00 CST" is not a time of day`,
	} {
		if got, err := firstOf(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want %q", file, got, err, want)
		}
	}
}

func TestAmountsAreNotDates(t *testing.T) {
	for _, text := range []string{"", "90", "1.200.000", "1 200 000", "2-01:30:00", "1 hour 30 min", "1 day 12 hours", "2 days 10:00:00", "22:00"} {
		if LooksLikeDate(text) {
			t.Errorf("%q looks like a date", text)
		}
	}
}

func FuzzADateSurvivesItsStandardSpelling(f *testing.F) {
	f.Add("9/1/26 10 PM|9/13/26")
	f.Add("Tue, 01 Sep 2026 21:00:00 GMT")
	f.Fuzz(func(t *testing.T, file string) {
		date, err := firstOf(file)
		if err != nil {
			return
		}
		if again, err := firstOf(date.Format("2006-01-02 15:04:05.999999999Z07:00")); !again.Equal(date) {
			t.Errorf("%q gave %v, and that gave %v, %v", file, date, again, err)
		}
	})
}
