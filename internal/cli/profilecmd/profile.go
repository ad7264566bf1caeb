// Package profilecmd is the command that measures a workload's watts.
package profilecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/cli/runcmd"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/study/profile"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
)

type request struct {
	runFile, limit, settle string
	sweep                  bool
	target                 target
}

// Command returns the command "rheostat profile".
func Command() *cobra.Command {
	var r request
	cmd := &cobra.Command{
		Use:   "profile WORKLOAD",
		Short: "Run each kind of task alone on each node class, and write its watts",
		Long: `Run one instance of each name, alone and uncapped, on one node of each class, and
write the workload back with its watts, class_to_watts and watts_source, and
the duration that the simulator needs.

The workload goes to standard output or --output, and a table to standard error.
A run file's budget, capper and policy are not used.

With --sweep, each then runs under ever lower caps. Its curve is printed and drawn,
with the cap that '--capper eco' would choose, and kept in the --profiles file.

Exit status: 0 every figure was measured, 1 some were not, 2 bad input, 130 interrupted.`,
		Example: `  rheostat profile tasks.yaml --output profiled.yaml
  rheostat profile tasks.json --config run.yaml --for 1m --profiles profiles.json
  rheostat profile tasks.yaml --sweep --profiles profiles.json --output profiled.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return r.execute(cmd, args[0]) },
	}
	flags, all := cmd.Flags(), pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.StringVar(&r.runFile, "config", "", "run file that says how to reach the cluster")
	flags.StringVarP(&r.target.path, "output", "o", "", "file to write, in the format of its extension (default: standard output)")
	flags.BoolVar(&r.target.force, "force", false, "replace that file if it exists")
	flags.StringVar(&r.limit, "for", "0", "end each task after this long, and use what it drew until then")
	flags.StringVar(&r.settle, "settle", "10s", "longest wait for steady power before each run")
	flags.BoolVar(&r.sweep, "sweep", false, "also run each under a series of caps, to learn its response")
	runfile.AddFlags(all)
	all.Lookup("out").Usage = "directory for the runs' directories (default: a new one under ./runs)"
	all.VisitAll(func(f *pflag.Flag) {
		if !unused.MatchString(f.Name) || f.Name == "capper-max-slowdown" {
			flags.AddFlag(f)
		}
	})
	return cmd
}

// unused matches the flags of a run that profiling decides for itself.
var unused = regexp.MustCompile(`^(workload|resume|json|dry-run|policy|watts|fail-fast|budget|capper|switching|params|sleep|grid|serve)(-|$)`)

func (r request) execute(cmd *cobra.Command, file string) error {
	settings, options, err := r.load(cmd.Flags(), file)
	if err != nil {
		return fault.Input(err)
	}
	w, err := engine.ReadWorkload(settings)
	if err != nil {
		return err
	}
	r.target.original, r.target.stdout = file, cmd.OutOrStdout()
	if err := r.target.check(); err != nil {
		return fault.Input(err)
	}
	var figures []profile.Figure
	var curves []profile.Curve
	_, err = runcmd.Attend(cmd, options.Engine, func(ctx context.Context, attended engine.Options) (_ *logs.Run, err error) {
		for _, note := range w.Notes {
			attended.Notice(note)
		}
		options.Engine = attended
		if figures, err = profile.Measure(ctx, settings, w, options); err == nil && r.sweep {
			curves, err = profile.Sweep(ctx, settings, w, figures, options)
		}
		return nil, err
	})
	missing := show(cmd.ErrOrStderr(), figures)
	if err = errors.Join(err, showCurves(cmd.ErrOrStderr(), curves, options.Dir, settings.Profiles)); missing < len(figures) {
		err = errors.Join(err, r.target.write(profile.Apply(w, figures)))
	}
	if err == nil && missing > 0 {
		err = fmt.Errorf("%d of %d figures could not be measured, and those stay as they were", missing, len(figures))
	}
	return err
}

func (r request) load(flags *pflag.FlagSet, file string) (settings configs.Run, options profile.Options, err error) {
	if options.Limit, err = input.ParseSeconds(r.limit); err != nil {
		return settings, options, fmt.Errorf("--for: %w", err)
	}
	if options.Engine.Settle, err = input.ParseSeconds(r.settle); err != nil {
		return settings, options, fmt.Errorf("--settle: %w", err)
	}
	if r.sweep && options.Limit > 0 {
		return settings, options, errors.New("--sweep compares the times of whole runs; leave out --for, or give the tasks less work")
	}
	settings, err = runfile.Load(r.runFile, flags)
	settings.Workload, settings.Resume, settings.DryRun = file, "", false
	options.Dir = cmp.Or(settings.Out, filepath.Join("runs", time.Now().UTC().Format("profile-20060102-150405.000")))
	if r.sweep {
		settings.Profiles = cmp.Or(settings.Profiles, filepath.Join(options.Dir, "profiles.json"))
	}
	return settings, options, err
}

var sourceWords = map[scheduler.Source]string{
	scheduler.SourceModel: "modelled from CPU use, not measured",
	scheduler.SourceSim:   "simulated",
}

// show prints the figures, and returns how many are missing.
func show(w io.Writer, figures []profile.Figure) (missing int) {
	if len(figures) == 0 {
		return 0
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nname\tcpu\tclass\tnode\tabove idle\tover\tsource")
	for _, f := range figures {
		result := fmt.Sprintf("%s\t%s\t%s", f.Watts, f.Seconds, cmp.Or(sourceWords[f.Source], string(f.Source)))
		if f.Err != nil {
			result, missing = "-\t-\t"+f.Err.Error(), missing+1
		}
		fmt.Fprintln(table, terminal.Printable(fmt.Sprintf("%s\t%g\t%s\t%s\t%s", f.Name, f.CPU, cmp.Or(f.Class, "-"), cmp.Or(f.Node, "-"), result)))
	}
	table.Flush()
	return missing
}
