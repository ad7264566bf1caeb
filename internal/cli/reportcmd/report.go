// Package reportcmd is the commands that turn runs into answers: report and experiment.
package reportcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/study/elektron"
	"github.com/rheostat-sched/rheostat/internal/study/experiment"
	"github.com/rheostat-sched/rheostat/internal/study/report"
	"github.com/rheostat-sched/rheostat/logs"
)

type reportCommand struct {
	out, baseline, table string
	from, to             string
	columns              []string
	json, separate       bool
}

// Report returns the command "rheostat report".
func Report() *cobra.Command {
	var c reportCommand
	cmd := &cobra.Command{
		Use:   "report DIR...",
		Short: "Report on a run, or compare several runs or experiments",
		Long: `Report on a run, or compare several. A directory is a run's, an experiment's, or
one of Elektron's log directories. A run that crashed gets its derived files back.

Runs with the same workload, nodes and settings, the seed apart, count as
repeats, and their figures get confidence intervals.`,
		Example: `  rheostat report runs/last-night
  rheostat report runs/first-fit-* runs/max-min-* --out comparison
  rheostat report runs/experiment --table latex --columns energy,wait`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, dirs []string) error {
			if c.table != "" && tables[strings.ToLower(c.table)] == nil {
				return fault.Input(fmt.Errorf("--table: %w", input.Unknown("format", c.table, []string{"markdown", "latex"})))
			}
			if c.from+c.to != "" && (len(dirs) > 1 || c.baseline+c.table != "" || c.columns != nil) {
				return fault.Inputf("--from and --to are for the report of one governor's directory")
			}
			if len(dirs) == 1 && c.baseline+c.table == "" && c.columns == nil && !experiment.In(dirs[0]) {
				return c.one(cmd.OutOrStdout(), dirs[0])
			}
			return c.several(cmd.OutOrStdout(), dirs)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&c.out, "out", "", "directory to write to (default: the run's own, or ./comparison)")
	flags.StringVar(&c.baseline, "baseline", "", "directory, name or policy of the run that the others are compared with (default: the first under the same budget)")
	flags.BoolVar(&c.json, "json", false, "print the figures as JSON, and nothing else, on standard output")
	flags.BoolVar(&c.separate, "separate", false, "count no runs as repeats of each other")
	flags.StringVar(&c.from, "from", "", "start of the span to report on, for a governor's directory: a date and time, or seconds from its start")
	flags.StringVar(&c.to, "to", "", "end of that span")
	flags.StringVar(&c.table, "table", "", "print only a table, as markdown or latex; files are written only with --out")
	flags.StringSliceVar(&c.columns, "columns", nil, "columns of the table, from "+strings.Join(report.ColumnNames(), ", "))
	cmd.MarkFlagsMutuallyExclusive("table", "json")
	return cmd
}

var tables = map[string]func(*report.Comparison, io.Writer) error{
	"markdown": (*report.Comparison).WriteMarkdown, "latex": (*report.Comparison).WriteLaTeX,
}

func (c *reportCommand) one(w io.Writer, dir string) error {
	run, out, err := c.openOne(dir)
	if err != nil {
		return err
	}
	if err := report.Save(run, out); err != nil {
		return unwritable(err)
	}
	if c.json {
		return terminal.PrintJSON(w, run.Summary)
	}
	if err := report.WriteSummary(w, run); err != nil {
		return err
	}
	return where(w, out, report.PageFile)
}

func (c *reportCommand) several(w io.Writer, dirs []string) error {
	// A baseline's directory need not be listed a second time.
	if _, err := logs.ReadMeta(c.baseline); c.baseline != "" && (err == nil || elektron.Is(c.baseline)) && !slices.ContainsFunc(dirs, sameAs(c.baseline)) {
		dirs = append([]string{c.baseline}, dirs...)
	}
	groups, err := c.groupsOf(dirs)
	if err == nil && c.baseline != "" {
		err = c.setBaseline(groups)
	}
	if err != nil {
		return err
	}
	comparison := report.Compare(groups)
	if err := comparison.Choose(c.columns); err != nil {
		return fault.Input(fmt.Errorf("--columns: %w", err))
	}
	out := cmp.Or(c.out, "comparison")
	if experiment.In(out) && (len(dirs) > 1 || c.baseline != "" || !sameAs(out)(dirs[0])) {
		return fault.Inputf("%s holds an experiment's own comparison; name another directory with --out", out)
	}
	if c.table == "" {
		return show(w, comparison, out, c.json)
	} else if c.out != "" {
		err = unwritable(comparison.Save(out))
	}
	return errors.Join(tables[strings.ToLower(c.table)](comparison, w), err)
}

// groupsOf reads the cells of the experiments, and gathers the other runs into repeats.
func (c *reportCommand) groupsOf(dirs []string) ([]report.Group, error) {
	var results []*report.Result
	var names []string
	var sources [][]report.Group
	for i, dir := range dirs {
		if slices.ContainsFunc(dirs[:i], sameAs(dir)) {
			return nil, fault.Inputf("%s is named twice, and would pass for a repeat of itself; name it once", dir)
		}
		if experiment.In(dir) {
			cells, err := experiment.Open(dir)
			if err != nil {
				return nil, fault.Input(err)
			}
			name := filepath.Base(dir)
			if name == looseRuns || slices.Contains(names, name) {
				name = dir + string(filepath.Separator)
			}
			names, sources = append(names, name), append(sources, cells)
			continue
		}
		run, err := open(dir)
		if err != nil {
			return nil, err
		}
		results = append(results, report.ResultOf(run))
	}
	if len(results) > 0 {
		groups := report.Repeats(results)
		if c.separate {
			groups = report.Singles(results)
		}
		report.DefaultBaselines(groups)
		names, sources = append(names, looseRuns), append(sources, groups)
	}
	return report.Merge(names, sources), nil
}

// looseRuns names the runs that are in no experiment, beside those that are.
const looseRuns = "runs"

func (c *reportCommand) setBaseline(groups []report.Group) error {
	var names []string
	var candidates []report.Group
	for _, g := range groups {
		names = append(names, g.Name)
		if g.Name == c.baseline ||
			slices.ContainsFunc(g.Results, func(r *report.Result) bool { return sameAs(c.baseline)(r.Dir) || filepath.Base(r.Dir) == c.baseline }) ||
			slices.ContainsFunc(g.Settings, func(s report.Setting) bool { return s.Value == c.baseline }) {
			candidates = append(candidates, g)
		}
	}
	if len(candidates) == 0 {
		return fault.Inputf("--baseline %q is none of the runs; give a directory, or one of: %s", c.baseline, strings.Join(names, "; "))
	}
	report.NearestBaselines(groups, candidates)
	return nil
}

// sameAs returns the test of whether a path leads to the given directory.
func sameAs(dir string) func(string) bool {
	want, _ := os.Stat(dir)
	return func(path string) bool {
		got, _ := os.Stat(path)
		return os.SameFile(want, got)
	}
}

// open reads a run directory, or one of Elektron's.
func open(dir string) (*logs.Run, error) {
	if elektron.Is(dir) {
		run, err := elektron.Open(dir)
		return run, fault.Input(err)
	}
	if !logs.Finished(dir) {
		// A run that is still going on, or cannot be written to, is read as it is.
		if writer, _, err := logs.Resume(dir); err == nil {
			return writer.Finish()
		}
	}
	run, err := logs.Open(dir)
	return run, fault.Input(err)
}

// show prints a comparison and writes its files. The figures are printed even if the files cannot be written.
func show(w io.Writer, comparison *report.Comparison, dir string, asJSON bool) error {
	saved := unwritable(comparison.Save(dir))
	if asJSON {
		return errors.Join(comparison.WriteJSON(w), saved)
	}
	if err := errors.Join(comparison.WriteText(w), saved); err != nil {
		return err
	}
	return where(w, dir, report.ComparisonFile)
}

func where(w io.Writer, dir, page string) error {
	_, err := fmt.Fprintf(w, "%-12s %s\n", "Report", filepath.Join(dir, page))
	return err
}

func unwritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write the report: %w; its directory must be writable, on a disk with room", err)
}
