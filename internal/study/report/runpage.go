package report

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/curve"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// PageFile is the name of a run's page in its directory.
const PageFile = "report.html"

// Save writes a run's page into a directory, normally its own, as [PageFile].
// The page is one file that opens offline, and is a few megabytes for the largest run.
func Save(run *logs.Run, dir string) error {
	return save(dir, PageFile, newRunView(run).page().Write)
}

// save writes a file, and the directory if that is missing.
func save(dir, name string, write func(io.Writer) error) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return durable.Replace(filepath.Join(dir, name), 0o666, write)
}

// runView is a run, with what all the parts of its page share.
type runView struct {
	*logs.Run
	// from and to are the first launch and the last end, which the figures are
	// about. The charts show period, which is all that was logged.
	from, to units.Seconds
	period   chart.Period
	// nodes are in the order of the charts' rows.
	nodes []logs.Node
	kinds []*kind
	sleep map[string]curve.Curve
	mark  string
}

func newRunView(run *logs.Run) *runView {
	v := &runView{Run: run, kinds: kindsOf(run)}
	v.from, v.to, _ = run.Span()
	end := v.to
	for _, rows := range run.Power {
		if len(rows) > 0 {
			end = max(end, rows[len(rows)-1].End)
		}
	}
	v.period.End = max(float64(end), 0.001)
	v.sleep = v.sleepOf()
	v.mark, _ = provenance(run.Summary.Simulated, run.Summary.Modelled)
	v.nodes = slices.SortedFunc(slices.Values(run.Meta.Nodes), func(a, b logs.Node) int {
		return cmp.Or(cmp.Compare(a.Class, b.Class), compareNatural(a.Name, b.Name))
	})
	return v
}

// compareNatural puts "a-2" before "a-10".
func compareNatural(a, b string) int {
	stem := func(name string) string { return strings.TrimRight(name, "0123456789") }
	return cmp.Or(cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

func (v *runView) heading(title, subtitle string) chart.Heading {
	return chart.Heading{Title: title, Subtitle: subtitle, Mark: v.mark}
}

func (v *runView) page() *page.Page {
	p := &page.Page{
		Kind:     "run",
		Title:    cmp.Or(strategy(&v.Meta), filepath.Base(v.Dir)),
		Facts:    v.facts(),
		Warnings: warningsOf(&v.Summary),
		Figures:  headlines(v.Run),
		Sections: []page.Section{
			v.overTime(), v.caps(), v.energy(), v.devices(), v.declared(), v.waits(), v.gaps(), v.events(), v.settings(),
		},
	}
	p.Sections = slices.DeleteFunc(p.Sections, func(s page.Section) bool { return s.Title == "" })
	_, p.Caveat = provenance(v.Summary.Simulated, v.Summary.Modelled)
	return p
}

// strategy names a run's policy and capper.
func strategy(meta *logs.Meta) string {
	if meta.Capper == "" || meta.Capper == "none" {
		return meta.Policy
	}
	return phrase(meta.Policy, meta.Capper+" capper")
}

func (v *runView) facts() []string {
	facts := []string{v.Meta.ID, v.Meta.Master, counted(len(v.nodes), "node")}
	if !v.Meta.Start.IsZero() {
		facts = append(facts, v.Meta.Start.Format("2 Jan 2006, 15:04 MST"))
	}
	if sources := v.Summary.Sources; len(sources) > 0 {
		facts = append(facts, "power from "+strings.Trim(fmt.Sprint(sources), "[]"))
	}
	if scopes := v.scopes(); len(scopes) > 0 {
		facts = append(facts, "covering "+strings.Join(scopes, "; "))
	}
	return slices.DeleteFunc(facts, func(fact string) bool { return fact == "" })
}
