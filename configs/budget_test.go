package configs

import (
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rheostat-sched/rheostat/scheduler"
)

type steps = []scheduler.BudgetStep

var evening = time.Date(2026, 3, 27, 21, 0, 0, 0, time.UTC)

func TestBudgetsOfTheClusterAndItsGroups(t *testing.T) {
	got, err := load(t, writeRun(t)).Budgets(evening)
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
		"timestamp,watts\n1774645200,12000\n1774648800,8500\n",
	} {
		got, err := parseSchedule([]byte(text), evening)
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
	got, err := parseSchedule([]byte("time,watts\n22:00,none\n6:00 am,8kW\n"), time.Date(2026, 3, 28, 21, 0, 0, 0, berlin))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got[:4], steps{{At: 0, Watts: 8000}, {At: 3600}, {At: 8 * 3600, Watts: 8000}, {At: 24 * 3600}})
}

func TestATitleMaySayThatTimesAreInUTC(t *testing.T) {
	got, err := parseSchedule([]byte("time (UTC),watts\n2026-03-27 22:00,8500\n"), evening.In(time.FixedZone("east", 9*3600)))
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
		_, err := parseSchedule([]byte(text), evening)
		wantError(t, err, want)
	}
}

func FuzzSchedule(f *testing.F) {
	f.Add("time;kW\n22:00;1,5\n06:00;none\n")
	f.Add("2026-03-27 20:00,12\n2026-03-28,9\n")
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := parseSchedule([]byte(text), evening)
		for i, step := range got {
			if step.At < 0 || i > 0 && step.At < got[i-1].At {
				t.Errorf("%q gave steps out of order: %v", text, got)
			}
		}
	})
}
