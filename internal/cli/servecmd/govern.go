package servecmd

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// shownJobs is the most that a governor's status shows of the running jobs, and of the others.
const shownJobs = 30

// Govern returns the govern command.
func Govern() *cobra.Command {
	return service(true, &cobra.Command{
		Use:   "govern [RUN.yaml]",
		Short: "Measure everybody's Slurm jobs, and hold a power budget over them",
		Long: `Give every Slurm job its joules and, with a budget, keep the site within it by caps and
by closing nodes. Users go on with sbatch, and no job is killed or altered.

It has the settings of 'rheostat serve', and its clients are status and set.
With --dry-run it only says what it would do.
Started again with the same --out, it carries on. SIGTERM leaves caps and closed nodes
for that next start, and they lapse without one. Ctrl-C lifts them at once.`,
		Example: `  rheostat govern --master slurm --out site
  rheostat govern --master slurm --out site --budget 120kW`,
	})
}

func writeGoverned(text *strings.Builder, s client.Status) {
	g := s.Governs
	if g.DryRun {
		text.WriteString("this is a dry run: no cap is set and no node is closed\n")
	}
	if len(g.Closed) > 0 {
		fmt.Fprintf(text, "closed to new jobs: %s\n", input.Abridge(g.Closed))
	}
	fmt.Fprintf(text, "jobs running: %d\n", s.Open)
	if len(s.Jobs) == 0 {
		return
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nUSER\tJOBS\tMEASURED\tENERGY ABOVE IDLE")
	for _, u := range g.Users {
		fmt.Fprintf(table, "%s\t%d\t%d\t%s\n", u.Name, u.Jobs, u.Measured, cmp.Or(energy(u.Energy), "-"))
	}
	fmt.Fprintln(table, "\nJOB\tUSER\tSTATE\tENERGY ABOVE IDLE\tSLOWED\tNAME")
	shown := map[bool]int{}
	for _, j := range s.Jobs {
		if shown[j.Done()]++; shown[j.Done()] <= shownJobs {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", j.ID, j.User, j.State, cmp.Or(energy(j.Energy), "-"), slowed(j), j.Name)
		}
	}
	table.Flush()
	if max(shown[true], shown[false]) > shownJobs {
		text.WriteString("--json lists more jobs, and 'rheostat report' all\n")
	}
}

func slowed(j client.Job) string {
	if j.Slowdown == nil {
		return "-"
	}
	return fmt.Sprintf("capped for %s, up to %.2f× (modelled)", j.Slowdown.Throttled, cmp.Or(j.Slowed, 1))
}
