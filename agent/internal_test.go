package agent

import (
	"encoding/csv"
	"math"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

func TestTheDefaultCurveFitsSPECpower(t *testing.T) {
	file, err := os.Open(testenv.Shared(t, "data/specpower/specpower-ssj2008.csv"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var threads, full []float64
	shares := make([][]float64, len(typicalShape))
	for _, row := range rows[1:] {
		cell := func(name string) float64 {
			number, _ := strconv.ParseFloat(row[slices.Index(rows[0], name)], 64)
			return number
		}
		if cell("year") >= 2017 {
			threads, full = append(threads, cell("threads")), append(full, cell("watts_100"))
			for i := range shares {
				shares[i] = append(shares[i], cell("watts_"+strconv.Itoa(10*i))/cell("watts_100"))
			}
		}
	}
	for i, share := range shares {
		slices.Sort(share)
		if median := share[len(share)/2]; math.Abs(median-typicalShape[i]) > 0.003 {
			t.Errorf("at %d %% load the median is %.3f, not %.3f", 10*i, median, typicalShape[i])
		}
	}
	base, slope := stat.LinearRegression(threads, full, nil, false)
	if math.Abs(base-float64(typicalBase)) > 0.5 || math.Abs(slope-float64(typicalPerThread)) > 0.01 {
		t.Errorf("full load is %.1f W + %.2f W a thread", base, slope)
	}
}

func TestCurves(t *testing.T) {
	for _, c := range []struct {
		Metering
		load float64
		want units.Watts
	}{
		{Metering{Curve: []float64{60, 150, 210}}, 0.25, 105},
		{Metering{Curve: []float64{60, 150, 210}}, 1, 210},
		{Metering{Curve: []float64{60, 150, 210}, MaxWatts: 360}, 0.5, 240},
		{Metering{MaxWatts: 100}, 0.5, 52.9},
		{Metering{IdleWatts: 10}, 1, 50},
		{Metering{IdleWatts: 5, MaxWatts: 25}, 0, 5},
	} {
		if got := curveFor(c.Metering).at(c.load); math.Abs(float64(got-c.want)) > 1e-9 {
			t.Errorf("%+v gives %v", c, got)
		}
	}
}

func TestAdvertisedWattsFollowACapSlowly(t *testing.T) {
	var p pace
	start := time.Now()
	for _, step := range []struct {
		second              time.Duration
		full, allowed, want units.Watts
	}{
		{0, 200, 200, 200},
		{1, 200, 100, 100},
		{10, 200, 150, 100}, // too soon
		{31, 200, 150, 150},
		{90, 200, 155, 150}, // too little
		{91, 200, 200, 200},
		{92, 180, 180, 180}, // a recalibration shows at once
	} {
		if got := p.next(step.full, step.allowed, start.Add(step.second*time.Second)); got != step.want {
			t.Errorf("%+v gives %v", step, got)
		}
	}
}

func FuzzCapRequest(f *testing.F) {
	f.Add(`{"watts": 120, "lease_s": 30, "on_expiry": "restore", "holder": "a", "seq": 1}`)
	f.Add(`{"percent": 1e-300}`)
	f.Add(`{"watts": 1e308}`)
	h := hardware{layout: layout{parts: []cappable{{found: 100}}}}
	f.Fuzz(func(t *testing.T, body string) {
		var request CapRequest
		if decodeBody(httptest.NewRequest("PUT", "/", strings.NewReader(body)), &request) != nil {
			return
		}
		if request, err := request.withDefaults(); err == nil {
			if limits, _ := h.divide(request, 10, nil); limits[""].Watts() < 10 || limits[""].Watts() > 100 {
				t.Errorf("%+v gives %v", request, limits)
			}
		}
	})
}
