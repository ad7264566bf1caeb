package gridfile

import (
	"fmt"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// show writes spans as "from-to value", in hours since 2024 began if they are dated.
func show(file File) string {
	parts, zero := []string{}, unix(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC))
	if !file.Dated {
		zero = 0
	}
	for _, s := range file.Spans {
		parts = append(parts, fmt.Sprintf("%g-%g %g", float64(s.From-zero)/3600, float64(s.To-zero)/3600, s.Value))
	}
	return strings.TrimSpace(strings.Join(parts, ", ") + " " + file.Currency)
}

func entsoe(curve, resolution string, positions ...int) string {
	text := "<TimeSeries><currency_Unit.name>EUR</currency_Unit.name><price_Measure_Unit.name>MWH</price_Measure_Unit.name><curveType>" + curve +
		"</curveType><Period><timeInterval><start>2024-01-01T00:00Z</start><end>2024-01-01T03:00Z</end></timeInterval><resolution>" + resolution + "</resolution>"
	for _, p := range positions {
		text += fmt.Sprintf("<Point><position>%d</position><price.amount>%d</price.amount></Point>", p, 1000*p-2000)
	}
	return text + "</Period></TimeSeries>"
}

func TestForms(t *testing.T) {
	berlin, _ := time.LoadLocation("Europe/Berlin")
	carbon, price, forecast := Options{Zone: berlin}, Options{Zone: berlin, Price: true}, Options{Zone: berlin, Forecast: true}
	const british = `{"data":[{"from":"2024-01-01T00:00Z","to":"2024-01-01T00:30Z","intensity":{"forecast":7,"actual":9,"index":"low"}},
		{"from":"2024-01-01T00:30Z","to":"2024-01-01T01:00Z","intensity":{"forecast":8,"actual":null,"index":"low"}}]}`
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{"elapsed,gco2_per_kwh\n0,300\n900,100\n", carbon, "0-0.25 300, 0.25-0.5 100"},
		{"elapsed,gco2_per_kwh\n0,300\n", carbon, "0-876600 300"},
		{"Elapsed (h);CO2 (kg/kWh)\n0;0,3\n1;\n2;0,1\n", carbon, "0-1 300, 2-3 100"},
		{"time,gco2_per_kwh\n2024-01-01 02:00,2\n2024-01-01 01:00,1\n2024-01-01 01:00,1\n", carbon, "0-1 1, 1-2 2"},
		{"time,gco2_per_kwh\n2024-10-27 02:00,1\n2024-10-27 02:00,2\n2024-10-27 03:00,3\n", carbon, "7200-7201 1, 7201-7202 2, 7202-7203 3"},
		{"time,co2\n0,1\n1h,2\n2h,3\n3h,4\n6h,5\n7h,6\n", carbon, "0-1 1, 1-2 2, 2-3 3, 3-6 4, 6-7 5, 7-8 6"},
		{"Datetime (UTC),Carbon intensity gCO₂eq/kWh (direct),Carbon intensity gCO₂eq/kWh (Life cycle),Carbon-free energy percentage (CFE%)\n" +
			"2024-01-01 00:00,0,1,9\n2024-01-01 01:00,0,2,9\n2024-01-01 02:00,0,3,9\n2024-01-01 03:00,0,4,9\n2024-01-01 06:00,0,5,9\n", carbon, "0-1 1, 1-2 2, 2-3 3, 3-4 4, 6-7 5"},
		{"time,gco2_per_kwh,usd_per_mwh\n2024-01-01T00:00Z,1,-12.5\n2024-01-01T01:00Z,1,\u22123\n", price, "0-1 -0.0125, 1-2 -0.003 USD"},
		{"Tariff\n\ndate;time;Price (ct/kWh)\n01.01.2024;01:00;25,5\n01.01.2024;02:00;30\n", price, "0-1 0.255, 1-2 0.3"},
		{"elapsed,price (GBp/kWh)\n0,20\n1h,10\n", price, "0-1 0.2, 1-2 0.1 GBP"},
		{"elapsed,price,unit\n0,20,p/kWh\n1h,100,£/MWh\n", price, "0-1 0.2, 1-2 0.1 GBP"},
		{"MTU (CET/CEST),Day-ahead Price [EUR/MWh],Currency\n01.01.2024 01:00 - 01.01.2024 02:00,10,EUR\n01.01.2024 02:00 - 01.01.2024 03:00,n/e,EUR\n", price, "0-1 0.01 EUR"},
		{british, carbon, "0-0.5 9, 0.5-1 8"},
		{british, forecast, "0-0.5 7, 0.5-1 8"},
		{`{"zone":"DE","forecast":[{"carbonIntensity":3,"datetime":"2024-01-01T00:00:00.000Z"},{"carbonIntensity":4,"datetime":"2024-01-01T01:00:00.000Z"}]}`, carbon, "0-1 3, 1-2 4"},
		{`{"data":[{"start_timestamp":1704067200000,"end_timestamp":1704070800000,"marketprice":-5,"unit":"Eur/MWh"}]}`, price, "0-1 -0.005 EUR"},
		{`{"data":[{"point_time":"2024-01-01T00:00:00+00:00","value":1000},{"point_time":"2024-01-01T01:00:00+00:00","value":0}],"meta":{"units":"lbs_co2_per_mwh"}}`, carbon, "0-1 453.59237, 1-2 0"},
		{"<d>" + entsoe("A03", "PT60M", 1, 3) + "</d>", price, "0-2 -1, 2-3 1 EUR"},
		{"<d>" + entsoe("A01", "PT60M", 1, 3) + "</d>", price, "0-1 -1, 2-3 1 EUR"},
		{"<d>" + entsoe("A03", "PT60M", 1) + entsoe("A03", "PT15M", 1, 2) + "</d>", price, "0-0.25 -1, 0.25-3 0 EUR"},
	} {
		if file, err := parse([]byte(c.text), c.options); err != nil || show(file) != c.want {
			t.Errorf("%s\nis %s (%v), want %s", c.text, show(file), err, c.want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct {
		text  string
		price bool
		want  string
	}{
		{"", false, "empty"},
		{"0,300\n", false, "no row has the title time"},
		{"elapsed,gco2_per_kwh\n", false, "no values"},
		{"elapsed,gco2_per_kwh\n0,-1\n", false, "line 2: gco2_per_kwh"},
		{"elapsed,gco2_per_kwh\n0,1\n0,2\n", false, "line 3: this time has another value on line 2"},
		{"time,gco2_per_kwh\n0,1\n2024-01-01 00:00,2\n", false, "line 3: \"2024-01-01 00:00\" mixes"},
		{"time,gco2_per_kwh\n06:00,1\n", false, "has no date"},
		{"time (EST),gco2_per_kwh\n2024-01-01 00:00,1\n", false, "zone"},
		{"elapsed,gco2_per_kwh\n0,1\n", true, "no column has prices"},
		{"elapsed,price\n0,1\n", true, "give its unit"},
		{"elapsed,eur_per_mwh,usd_per_mwh\n0,1,1\n", true, "could be meant"},
		{"elapsed,price,unit\n0,1,EUR/MWh\n1,1,USD/MWh\n", true, "currency changes"},
		{`{"error":"bad token"}`, false, "bad token"},
		{"<a><Reason><text>No matching data</text></Reason></a>", true, "No matching data"},
		{"<d>" + entsoe("A03", "PT60M", 1, 4) + "</d>", true, "position 4"},
		{"<d>" + entsoe("A03", "PT60M", 1), true, "download it again"},
		{"<d>" + entsoe("A03", "PT60M", 1) + "</d>", false, "no carbon"},
	} {
		if _, err := parse([]byte(c.text), Options{Price: c.price, Zone: time.UTC}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\ngives %v, want %q", c.text, err, c.want)
		}
	}
}

func TestRealDownloads(t *testing.T) {
	for _, c := range []struct {
		name, start string
		price       bool
		first       float64
		hours       float64
	}{
		{"formats/electricitymaps-export.csv", "2024-01-01T00:00", false, 177.74, 48},
		{"formats/entsoe-BE_60M.xml", "2024-10-07T22:00", true, 0.06498, 24},
		{"formats/entsoe-BE_60M_15M_mix.xml", "2024-10-05T22:00", true, 0.05535, 72},
		{"formats/gb-forecast.json", "2023-03-14T05:00", false, 77, 24},
		{"de-2024.csv", "2024-05-01T00:00", false, 269.01, 1440},
		{"texas-2024.csv", "2024-05-01T00:00", true, 0.13677, 1440},
	} {
		file, err := Read(testenv.Shared(t, "data/grid/"+c.name), Options{Price: c.price, Zone: time.FixedZone("elsewhere", 7200)})
		if err != nil {
			t.Fatal(err)
		}
		hours := 0.0
		for _, s := range file.Spans {
			hours += float64(s.To-s.From) / 3600
		}
		if start := time.Unix(int64(file.Spans[0].From), 0).UTC().Format("2006-01-02T15:04"); start != c.start || file.Spans[0].Value != c.first || hours != c.hours {
			t.Errorf("%s has %v hours from %s, and begins with %v", c.name, hours, start, file.Spans[0].Value)
		}
	}
}
