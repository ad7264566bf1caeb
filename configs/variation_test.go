package configs_test

import (
	"compress/gzip"
	"encoding/csv"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

type measurement map[string]string

func (m measurement) number(column string) float64 {
	value, _ := strconv.ParseFloat(m[column], 64) // A blank is 0, and is left out.
	return value
}

func measurements(t *testing.T, name string) (rows []measurement) {
	file, err := os.Open(testenv.Shared(t, "data/"+name))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	var text io.Reader = file
	if strings.HasSuffix(name, ".gz") {
		if text, err = gzip.NewReader(file); err != nil {
			t.Fatal(err)
		}
	}
	lines, err := csv.NewReader(text).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range lines[1:] {
		row := measurement{}
		for i, cell := range line {
			row[lines[0][i]] = cell
		}
		rows = append(rows, row)
	}
	return rows
}

// medianSpread returns the median of the standard deviations within groups.
func medianSpread(groups map[string][]float64) float64 {
	var spreads []float64
	for _, values := range groups {
		if len(values) > 1 {
			spreads = append(spreads, stat.StdDev(values, nil))
		}
	}
	slices.Sort(spreads)
	return spreads[len(spreads)/2]
}

// repeatSpread is the spread of a column among the CRESCO6 jobs of a minute or more that were
// run twice. The median ignores the pairs that met a fault; a pair's is 0.6745 of the true spread.
func repeatSpread(t *testing.T, column string) float64 {
	pairs := map[string][]float64{}
	for _, job := range measurements(t, "jobs/cresco6-early.csv") {
		if key := job["name"] + " " + job["nodes"]; job["error_code"] == "0" && job.number("runtime_s") >= 60 && job.number("mean_watts_from_energy") > 0 {
			pairs[key] = append(pairs[key], math.Log(job.number(column)))
		}
	}
	return medianSpread(pairs) / 0.6745
}

// nodeSpread is how much busy CRESCO6 nodes draw more or less above idle than the others of
// their job. Ranks do unlike work, so only what recurs on a node from job to job counts.
func nodeSpread(t *testing.T) float64 {
	const idle = 55
	jobs := map[string]map[string][]float64{}
	for _, s := range measurements(t, "jobs/cresco6-early-series.csv.gz") {
		if jobs[s["job_id"]] == nil {
			jobs[s["job_id"]] = map[string][]float64{}
		}
		if nodes := jobs[s["job_id"]]; s.number("cpu_util") >= 95 && s["cpu_watts"] != "" && s["mem_watts"] != "" {
			nodes[s["node"]] = append(nodes[s["node"]], s.number("cpu_watts")+s.number("mem_watts")-idle)
		}
	}
	offsets := map[string][]float64{}
	var products []float64
	for _, nodes := range jobs {
		var names []string
		var levels []float64
		for name, watts := range nodes {
			if len(watts) >= 10 {
				names, levels = append(names, name), append(levels, math.Log(stat.Mean(watts, nil)))
			}
		}
		for i := 0; i < len(names) && len(names) > 1; i++ {
			offset := levels[i] - stat.Mean(levels, nil)
			for _, other := range offsets[names[i]] {
				products = append(products, offset*other)
			}
			offsets[names[i]] = append(offsets[names[i]], offset)
		}
	}
	return math.Sqrt(stat.Mean(products, nil))
}

// meterSpread is that of RAPL's readings, a second apart, of steady work under a fixed cap.
func meterSpread(t *testing.T) float64 {
	runs := map[string][]float64{}
	for _, s := range measurements(t, "powercap/nrm-rapl-sweep-series.csv.gz") {
		if key := s["app"] + " " + s["cap_watts"]; s.number("t_s") > 5 && s.number("pkg_watts") > 0 {
			runs[key] = append(runs[key], math.Log(s.number("pkg_watts")))
		}
	}
	return medianSpread(runs)
}

func TestVariationIsAsMeasured(t *testing.T) {
	v := configs.Default().Variation
	for key, sizes := range map[string][2]float64{
		"run_time": {v.RunTime, repeatSpread(t, "runtime_s")}, "draw": {v.Draw, repeatSpread(t, "mean_watts_from_energy")},
		"node": {v.Node, nodeSpread(t)}, "meter": {v.Meter, meterSpread(t)},
	} {
		if !(math.Abs(sizes[0]-sizes[1]) <= 0.0005) {
			t.Errorf("variation.%s is %v, and was measured as %.4f", key, sizes[0], sizes[1])
		}
	}
}
