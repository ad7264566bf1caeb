package report

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/stats"
)

// The names of a comparison's page, and of its figures in JSON.
const (
	ComparisonFile = "comparison.html"
	ComparisonJSON = "comparison.json"
)

// comparisonFormat is the version of a comparison in JSON.
const comparisonFormat = 1

// Save writes the comparison into a directory: its page, as [ComparisonFile];
// comparison.svg, its chief charts as one picture; comparison.csv and
// comparison.json, its figures; and runs.csv, those of each run.
func (c *Comparison) Save(dir string) error {
	page, picture := c.draw(dir)
	return errors.Join(
		save(dir, ComparisonFile, page.Write),
		save(dir, "comparison.svg", func(w io.Writer) error {
			_, err := io.WriteString(w, picture.SVG())
			return err
		}),
		save(dir, "comparison.csv", c.writeFigures),
		save(dir, ComparisonJSON, c.WriteJSON),
		save(dir, "runs.csv", c.writeRuns),
	)
}

// WriteJSON writes the best for each goal, every figure of the comparison, and each run's summary.
func (c *Comparison) WriteJSON(w io.Writer) error {
	answer := []verdict{}
	for _, s := range c.sets {
		answer = append(answer, s.verdicts...)
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(struct {
		Format   int       `json:"format"`
		Answer   []verdict `json:"answer"`
		Warnings []string  `json:"warnings"`
		Groups   []*row    `json:"groups"`
	}{comparisonFormat, answer, append([]string{}, c.Warnings...), append([]*row{}, c.rows...)})
}

// writeFigures writes a line for each metric of each group.
func (c *Comparison) writeFigures(w io.Writer) error {
	lines := [][]string{append(c.groupHeader(), "baseline", "n", "identical", "on_front", "metric", "mean", "mean_low", "mean_high",
		"change", "change_low", "change_high", "change_percent", "change_percent_low", "change_percent_high")}
	for _, r := range c.rows {
		for _, m := range metrics {
			if f := r.Figures[m.key]; f != nil {
				about := []string{
					table.Guard(r.Baseline), strconv.Itoa(len(r.distinct)), strconv.FormatBool(r.Identical), strconv.FormatBool(r.Front), m.key,
				}
				lines = append(lines, slices.Concat(r.groupCells(), about, cells(&f.Mean), cells(f.Difference), cells(f.Percent)))
			}
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// writeRuns writes a line for each run, for those who do their own statistics.
func (c *Comparison) writeRuns(w io.Writer) error {
	header := append(c.groupHeader(), "dir", "seed", "tasks", "tasks_finished", "coverage")
	for _, m := range metrics {
		header = append(header, m.key)
	}
	lines := [][]string{header}
	for _, r := range c.rows {
		for _, result := range r.Results {
			s := &result.Summary
			line := append(r.groupCells(), table.Guard(result.Dir), strconv.FormatInt(result.Seed, 10),
				strconv.Itoa(s.Tasks()), strconv.Itoa(s.Finished), number(deref(s.Coverage)))
			for _, m := range metrics {
				line = append(line, number(m.of(result)))
			}
			lines = append(lines, line)
		}
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// groupHeader names the columns that both tables begin with.
func (c *Comparison) groupHeader() []string {
	header := []string{"group"}
	if len(c.rows) > 0 {
		for _, setting := range c.rows[0].Settings {
			header = append(header, table.Guard(setting.Key))
		}
	}
	return append(header, "simulated", "modelled")
}

func (r *row) groupCells() []string {
	line := []string{table.Guard(r.Name)}
	for _, setting := range r.Settings {
		line = append(line, table.Guard(setting.Value))
	}
	return append(line,
		strconv.FormatBool(r.has(func(r *Result) bool { return r.Summary.Simulated })),
		strconv.FormatBool(r.has(func(r *Result) bool { return r.Summary.Modelled })))
}

// cells returns an estimate's value and bounds, each blank if there is none.
func cells(e *stats.Estimate) []string {
	if e == nil {
		return make([]string, 3)
	}
	low, high := e.Bounds()
	return []string{number(e.Value, true), number(low, e.Interval != nil), number(high, e.Interval != nil)}
}

func number(value float64, known bool) string {
	if !known {
		return ""
	}
	return decimal(value, 6)
}
