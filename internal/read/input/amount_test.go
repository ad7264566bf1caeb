package input

import (
	"math"
	"strings"
	"testing"
)

func floats[T ~float64](parse func(string) (T, error)) func(string) (float64, error) {
	return func(text string) (float64, error) {
		value, err := parse(text)
		return float64(value), err
	}
}

var parsers = map[string]func(string) (float64, error){
	"number": ParseNumber, "watts": floats(ParseWatts), "size": floats(ParseMiB), "time": floats(ParseSeconds),
}

func TestAmountsAreReadAsPeopleWriteThem(t *testing.T) {
	for kind, cases := range map[string]map[string]float64{
		"number": {
			"3": 3, " 2.5 ": 2.5, "2,5": 2.5, "0,416": 0.416, "1,200.5": 1200.5, "1.200,5": 1200.5, "1,200,000": 1.2e6,
			"1 200": 1200, "1\u202f200,5": 1200.5, "1'200": 1200, "1E+03": 1000, "1,5E+03": 1500, "+4": 4, "-0": 0, "1234,567": 1234.567,
		},
		"watts": {"900": 900, "900W": 900, "1.2 kW": 1200, "1,2 KW": 1200, "2MW": 2e6, "500mW": 0.5, "86 Watts": 86},
		"size":  {"512": 512, "4GiB": 4096, "4 gb": 4096, "1.5G": 1536, "2Gi": 2048, "512 KiB": 0.5, "1TB": 1 << 20},
		"time": {
			"90": 90, "90s": 90, "250ms": 0.25, "1h30m": 5400, "1h 30min": 5400, "01:30:00": 5400, "36:00:00.5": 129600.5,
			"2-01:00:00": 176400, "1.5 hours": 5400, "2 days": 172800, "1e3": 1000, "5 mins": 300,
		},
	} {
		for text, want := range cases {
			if got, err := parsers[kind](text); got != want || err != nil {
				t.Errorf("%s %q = %v, %v; want %v", kind, text, got, err, want)
			}
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for _, c := range []struct{ kind, text, want string }{
		{"number", "1,200", "write 1200 or 1.200"},
		{"watts", "1,200 W", "ambiguous"},
		{"number", "NaN", "not a number"},
		{"number", "-Inf", "not a number"},
		{"number", "0x10", "not a number"},
		{"number", "", "is empty; give a number"},
		{"number", "1e999", "too large"},
		{"watts", "1e11 kW", "too large"},
		{"watts", "-5W", "negative"},
		{"watts", "inf", "not a power"},
		{"watts", "3 kWh", "not a power"},
		{"watts", "2mw", "not a power"},
		{"size", "4 cores", "not a size"},
		{"time", "1:30", "ambiguous"},
		{"time", "9e11", "limit of 100 years"},
		{"time", "1774645200000", "limit of 100 years"},
		{"time", "36525d 1s", "limit of 100 years"},
		{"time", "1h30", "not a time"},
		{"time", "-1h30m", "not a time"},
		{"time", "0:61:00", "not a time"},
	} {
		if got, err := parsers[c.kind](c.text); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %q = %v, %v; want an error with %q", c.kind, c.text, got, err, c.want)
		}
	}
}

func TestParseInt(t *testing.T) {
	for text, want := range map[string]int{"7": 7, "-3": -3, "\u22123": -3, "10.0": 10, "-2,0": -2, "1e6": 1e6, "1 000": 1000} {
		if got, err := ParseInt(text); got != want || err != nil {
			t.Errorf("ParseInt(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"1.5", "--1", "many", "99999999999999999999"} {
		if got, err := ParseInt(text); err == nil {
			t.Errorf("ParseInt(%q) = %v; want an error", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"1.2 kW", "4GiB", "1h30m", "2-01:30:00", "1.200,5", "nan"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind, parse := range parsers {
			if got, err := parse(text); err == nil && (math.IsNaN(got) || got < 0 || got > largest) {
				t.Errorf("%s %q = %v", kind, text, got)
			}
		}
	})
}
