package configs

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

type steps = []scheduler.BudgetStep

var evening = time.Date(2026, 3, 27, 21, 0, 0, 0, time.UTC)

func stepsFrom(text []byte, start time.Time) (steps, error) {
	s, err := parseSchedule(text, start.Location())
	if err != nil {
		return nil, err
	}
	return s.from(start), nil
}

func TestBudgetsOfTheClusterAndItsGroups(t *testing.T) {
	groups := []BudgetGroup{{Where: map[string]string{"Rack": "R1"}, Limit: "4kW"}}
	got, err := Run{Budget: Budget{Limit: write(t, "night.csv", "0,5kW\n"), Groups: groups}}.Budgets(evening)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, []scheduler.Budget{
		{Steps: steps{{Watts: 5000}}},
		{Name: "Rack=R1", Where: map[string]string{"Rack": "R1"}, Steps: steps{{Watts: 4000}}},
	})
	if none, err := Default().Budgets(evening); none != nil || err != nil {
		t.Errorf("with no budget: %v, %v", none, err)
	}
}

func TestOneScheduleInManySpellings(t *testing.T) {
	for _, text := range []string{
		"time,watts\n0,12000\n3600,8500\n",
		"0,12kW\n1h,8.5 kW\n",
		"Grid request\n\nTime (h);kW\n0;12\n1;8,5\n",
		"elapsed\tlimit\n00:00:00\t12000\n01:00:00\t8500\n",
		"from,budget (kW),note\n2026-03-01,99,old\n2026-03-27 20:00,12,\n2026-03-27T23:00:00+01:00,8.5,\n",
		"date;time;watts\n27.03.2026;21:00;12000\n27.03.2026;22:00;8500\n",
		"time,watts\r27/03/2026 21:00,12000\r27/03/2026 22:00,8500\r",
		"Date,Time,Watts\n3/1/26,6:00 PM,12000\n3/27/26,10:00 PM,8500\n",
		"\"March 27, 2026 9 pm\",12000\n2026/03/27 22:00,8500\n",
		"time,limit,unit\n0,12,kW\n1h,8500,W\n",
		"0|12kW\n1h|8.5kW\n",
		"timestamp,watts\n1774645200,12000\n1774648800,8500\n",
	} {
		got, err := stepsFrom([]byte(text), evening)
		if want := (steps{{At: 0, Watts: 12000}, {At: 3600, Watts: 8500}}); !slices.Equal(got, want) {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestTimesOfDayRepeatAndFollowDaylightSaving(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	// The night to 29 March 2026 is an hour short there.
	got, err := stepsFrom([]byte("time,watts\n22:00,none\n6:00 am,8kW\n"), time.Date(2026, 3, 28, 21, 0, 0, 0, berlin))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got[:4], steps{{At: 0, Watts: 8000}, {At: 3600}, {At: 8 * 3600, Watts: 8000}, {At: 24 * 3600}})
}

func TestSimulatedAndRealRunsReadAScheduleAlike(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	spring, autumn := time.Date(2026, 3, 29, 1, 0, 0, 0, berlin), time.Date(2026, 10, 25, 1, 0, 0, 0, berlin)
	for _, c := range []struct {
		text  string
		start time.Time
		// hours has, for the limits 1 W, 2 W and so on, when each begins.
		hours []units.Seconds
	}{
		{"2026-03-29 01:00,1\n2026-03-29 03:00,2\n2026-03-29 24:00,3", spring, []units.Seconds{0, 1, 22}},
		{"2026-03-29 01:00,1\n2026-03-29 02:00,8\n2026-03-29 02:30,9\n2026-03-29 03:00,2", spring, []units.Seconds{0, 1}},
		{"2026-10-25 01:00,1\n2026-10-25 02:00,2\n2026-10-25 02:00,3\n2026-10-25 02:30,4\n2026-10-25 03:00,5", autumn, []units.Seconds{0, 1, 2, 2.5, 3}},
		{"2026-10-25 01:00,1\n2026-10-25 02:30,2\n2026-10-25 02:00,3", autumn, []units.Seconds{0, 1.5, 2}},
		{"2026-10-25 01:00,1\n2026-10-25 01:00Z,2", autumn, []units.Seconds{0, 2}},
		{"date (UTC),time,watts\n2026-03-29,00:00,1\n2026-03-29,03:00,2", spring, []units.Seconds{0, 3}},
		{"06:00,2\n18:00,3\n24:00,1", time.Date(2026, 7, 1, 0, 0, 0, 0, berlin), []units.Seconds{0, 6, 18}},
	} {
		var want steps
		for i, hour := range c.hours {
			want = append(want, scheduler.BudgetStep{At: hour * 3600, Watts: units.Watts(i + 1)})
		}
		for master, start := range map[string]time.Time{"local": c.start, "sim": evening.In(berlin)} {
			got, err := Run{Master: master, Budget: Budget{Limit: write(t, "s.csv", c.text)}}.Budgets(start)
			if err != nil || !slices.Equal(got[0].Steps[:min(len(want), len(got[0].Steps))], want) {
				t.Errorf("on %s, %q gave %.200s, %v", master, c.text, fmt.Sprint(got), err)
			}
		}
	}

	got, err := stepsFrom([]byte("clock,watts\n01:00,1\n02:30,9\n03:00,2"), spring)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got[:3], steps{{Watts: 1}, {At: 3600, Watts: 2}, {At: 23 * 3600, Watts: 1}})
}

func TestADailyBudgetNeverLapses(t *testing.T) {
	got, err := stepsFrom([]byte("06:00,8kW\n12:00,9kW\n22:00,none"), evening)
	if last := got[len(got)-1]; err != nil || last.At < 10*365*24*3600 || last.Watts != 8000 {
		t.Errorf("the last step is %v, %v", last, err)
	}
}

// The baseline is the standard library on the same bytes, with no checks or units.
func BenchmarkLongSchedule(b *testing.B) {
	var elapsed, dates []byte
	for i := range 100_000 {
		elapsed = fmt.Appendf(elapsed, "%d,%d\n", 60*i, 900+i%7)
		dates = fmt.Appendf(dates, "%s,%d\n", evening.Add(time.Duration(i)*time.Minute).Format("2006-01-02 15:04"), 900+i%7)
	}
	run := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := read(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run("elapsed", func() error { _, err := stepsFrom(elapsed, evening); return err })
	run("dates", func() error { _, err := stepsFrom(dates, evening); return err })
	run("baseline", func() error { _, err := csv.NewReader(bytes.NewReader(dates)).ReadAll(); return err })
}

func TestATitleMaySayThatTimesAreInUTC(t *testing.T) {
	got, err := stepsFrom([]byte("time (UTC),watts\n2026-03-27 22:00,8500\n"), evening.In(time.FixedZone("east", 9*3600)))
	if want := (steps{{At: 3600, Watts: 8500}}); !slices.Equal(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMistakesInASchedule(t *testing.T) {
	for text, want := range map[string]string{
		"time,watts\n":                       "empty",
		"time,watts\n46082.3,1\n46083,2":     "day numbers",
		"time (CET),watts\n22:00,1":          "several offsets",
		"start,end,watts\n0,30,500":          `the column "end" would be ignored`,
		"time,watts\n0600,1\n2200,2":         "may be seconds, or a time of day",
		"time,watts\n20261225,1":             "may be seconds, or a time of day or a date",
		"time (Berlin),watts\n22:00,1":       "several offsets",
		"time,zone,watts\n22:00,CET,1":       `the column "zone" would be ignored`,
		"day,time,watts\nMon,22:00,1":        `the column "day" would be ignored`,
		"0,1\n10,none\ntime,watts\n20,2":     "line 1: this row is above the header",
		"0:00,1\n12:00,2\n24:00,3":           "00:00:00 has two limits",
		"2026-03-29,1\n2026-03-29,2":         "line 2: \"2026-03-29\" is not after the row above",
		"time,amps\n0,1":                     "line 1: a schedule needs the columns",
		"time,watts\n0,0":                    `line 2: watts: no cluster can keep to 0 W`,
		"time,watts\n0,":                     "line 2: watts:",
		"time,watts\n9,1\n5,2":               "line 3: \"5\" is not after the row above",
		"time,watts\n9,1\n22:00,2":           "keep to one",
		"time,watts\n01/02/2026,1":           `line 2: "01/02/2026" may be 1 February 2026 or 2 January 2026`,
		"date,time,watts\nMar 27,21:00:00,1": `line 2: "Mar 27 21:00:00" is not a date`,
		"date,watts\n20260327,1":             `line 2: "20260327" is not a date`,
		"time,watts\n22:00,1\n22:00,2":       "22:00:00 has two limits",
		"time,watts\n00:00:00,1\n00:10,2":    "title the column clock or elapsed",
	} {
		_, err := stepsFrom([]byte(text), evening)
		wantError(t, err, want)
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("time;kW\n22:00;1,5\n06:00;none\n")
	f.Add("2026-03-27 20:00,12\n2026-03-28,9\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := stepsFrom([]byte(text), evening)
		for i, step := range got {
			if step.At < 0 || i > 0 && step.At < got[i-1].At {
				t.Errorf("%q gave steps out of order: %v", text, got)
			}
		}
	})
}
