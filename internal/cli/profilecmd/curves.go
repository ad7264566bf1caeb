package profilecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"

	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/internal/study/profile"
	"github.com/rheostat-sched/rheostat/internal/study/report"
)

// showCurves prints a sweep's curves and draws them in a directory. It fails if one is not whole.
func showCurves(w io.Writer, curves []profile.Curve, dir, profiles string) (err error) {
	var drawn []report.Response
	for _, c := range curves {
		fmt.Fprintln(w, "\n"+terminal.Printable(fmt.Sprintf("%s (%s)", c.Title, cmp.Or(sourceWords[c.Source], string(c.Source)))))
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "cap\twith idle\trun time\t\tenergy")
		fmt.Fprintf(table, "none\t%s\t%s\t\t%s\n", c.Runs[0].Watts, c.Runs[0].Seconds, c.Runs[0].Joules())
		for _, run := range c.Runs[1:] {
			time, energy := c.Change(run)
			fmt.Fprintf(table, "%s\t%s\t%s\t%+.1f %%\t%s\t%+.1f %%\n", run.Cap, run.Watts, run.Seconds, time, run.Joules(), energy)
		}
		table.Flush()
		switch {
		case c.Eco > 0:
			fmt.Fprintf(w, "eco would cap it at %s\n", c.Eco)
		case c.Err != nil:
		case len(c.Runs) == 1:
			fmt.Fprintln(w, "it draws too little for any cap to hold it")
		default:
			fmt.Fprintln(w, "eco would not cap it")
		}
		if c.Err != nil {
			fmt.Fprintln(w, terminal.Printable(c.Err.Error()))
			err = errors.New("not every curve could be measured")
		}
		if len(c.Runs) > 1 {
			drawn = append(drawn, c.Response)
		}
	}
	if len(drawn) == 0 {
		return err
	}
	picture := filepath.Join(dir, "response.svg")
	if unwritten := durable.WriteFile(picture, []byte(report.ResponsesSVG(drawn)), 0o666); unwritten != nil {
		return errors.Join(err, unwritten)
	}
	fmt.Fprintf(w, "\nDrawn in %s. To use the curves, run with --capper eco --profiles %s\n", picture, profiles)
	return err
}
