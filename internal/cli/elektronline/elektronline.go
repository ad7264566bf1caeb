// Package elektronline reads a command line of Elektron's as the run that it asks for.
package elektronline

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
)

// oldFlag is a flag of Elektron's, and the flag of ours that takes its
// value. It counts only when the flag that it needs is on.
type oldFlag struct {
	long, short, ours, needs string
	boolean                  bool
}

var oldFlags = []oldFlag{
	{long: "master", short: "m", ours: "master"},
	{long: "workload", short: "w", ours: "workload"},
	{long: "wattsAsAResource", short: "waar", boolean: true},
	{long: "classMapWatts", short: "cmw", ours: "class-to-watts", needs: "waar", boolean: true},
	{long: "pcpConfigFile", short: "pcpCF", ours: "pcp-config"},
	{long: "logPrefix", short: "p"},
	{long: "logConfigFilename", short: "lgCfg"},
	{long: "powercap", short: "pc", ours: "capper"},
	{long: "hiThreshold", short: "ht", ours: "capper-hi", needs: "pc"},
	{long: "loThreshold", short: "lt", ours: "capper-lo", needs: "pc"},
	{long: "schedPolicy", short: "sp", ours: "policy"},
	{long: "listSchedPolicies", short: "lsp", boolean: true},
	{long: "switchSchedPolicy", short: "ssp", boolean: true},
	{long: "schedPolConfig", short: "spConfig", ours: "switching-file", needs: "ssp"},
	{long: "schedPolSwitchCriteria", short: "spsCriteria", ours: "switching-criteria", needs: "ssp"},
	{long: "fixFirstSchedPol", short: "fxFstSchedPol", ours: "switching-first", needs: "ssp"},
	{long: "fixSchedWindow", short: "fixSw", needs: "ssp", boolean: true},
	{long: "schedWindowSize", short: "swSize", needs: "fixSw"},
}

// Request is what a command line of Elektron's asks for.
type Request struct {
	// Run is the equivalent run; [configs.Run.YAML] gives its run file.
	Run configs.Run
	// ListPolicies is set when the policies are to be listed and nothing run.
	ListPolicies bool
	// Notes tell the user what had no effect, and what was assumed.
	Notes []string
}

// Is reports whether the program's arguments, which may start with
// "run", are Elektron's. After "run", --master and --workload are ours.
func Is(args []string) bool {
	args, afterRun := cutRun(args)
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return false
	}
	return slices.ContainsFunc(args, func(arg string) bool {
		spelled, _, _ := strings.Cut(arg, "=")
		name := strings.TrimLeft(spelled, "-")
		if name == spelled || afterRun && (spelled == "--master" || spelled == "--workload") {
			return false
		}
		return slices.ContainsFunc(oldFlags, func(f oldFlag) bool { return name == f.long || name == f.short })
	})
}

func cutRun(args []string) ([]string, bool) {
	if len(args) > 0 && args[0] == "run" {
		return args[1:], true
	}
	return args, false
}

// Parse reads arguments for which [Is] holds, with Elektron's
// defaults. Our own flags may be among them. now names the run directory when
// there is a log prefix. For -h the error is [flag.ErrHelp].
func Parse(args []string, now time.Time) (Request, error) {
	line := commandLine{ours: new(pflag.FlagSet), given: map[string]string{}}
	args, _ = cutRun(args)
	if err := line.parse(args); err != nil {
		return Request{}, err
	}
	if line.on("lsp") {
		return Request{ListPolicies: true}, nil
	}
	if err := line.translate(now); err != nil {
		return Request{}, err
	}
	run, err := settings.Overlay(line.oldDefaults(), settings.File{}, line.ours)
	if err == nil && run.Workload == "" {
		err = errors.New("no workload; name its file with -workload")
	}
	return Request{Run: run, Notes: line.notes}, err
}

type commandLine struct {
	ours *pflag.FlagSet
	// given holds the values of Elektron's flags by short name, less the
	// switches that are off.
	given map[string]string
	notes []string
}

func (l *commandLine) on(short string) bool { return l.given[short] != "" }

func (l *commandLine) parse(args []string) error {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	var names []string
	define := func(name string, boolean bool, set func(string) error) {
		if names = append(names, "-"+name); boolean {
			flags.BoolFunc(name, "", set)
		} else {
			flags.Func(name, "", set)
		}
	}
	for _, f := range oldFlags {
		define(f.long, f.boolean, l.setter(f))
		define(f.short, f.boolean, l.setter(f))
	}
	runfile.AddFlags(l.ours)
	l.ours.VisitAll(func(f *pflag.Flag) {
		if flags.Lookup(f.Name) == nil {
			define(f.Name, f.NoOptDefVal != "", func(text string) error { return l.ours.Set(f.Name, text) })
		}
	})
	err := flags.Parse(args)
	if name, unknown := strings.CutPrefix(fmt.Sprint(err), "flag provided but not defined: "); unknown {
		return input.Unknown("flag", name, names)
	}
	if err == nil && flags.NArg() > 0 {
		return fmt.Errorf("%q is not a flag; Elektron's flags take no run file, and a switch is turned off like -waar=false", flags.Arg(0))
	}
	return err
}

func (l *commandLine) setter(f oldFlag) func(string) error {
	return func(text string) error {
		l.given[f.short] = text
		if !f.boolean {
			return nil
		}
		on, err := strconv.ParseBool(text)
		if !on {
			delete(l.given, f.short)
		}
		return err
	}
}

// translate sets our flags from Elektron's.
func (l *commandLine) translate(now time.Time) error {
	ours := map[string]string{}
	for _, f := range oldFlags {
		switch {
		case !l.on(f.short):
		case f.needs != "" && !l.on(f.needs):
			l.notes = append(l.notes, fmt.Sprintf("-%s has no effect without -%s", f.short, f.needs))
			delete(l.given, f.short)
		case f.ours != "":
			ours[f.ours] = l.given[f.short]
		}
	}
	if l.on("waar") {
		ours["watts"] = "declared"
	}
	if l.on("fixSw") {
		ours["switching-window"] = cmp.Or(l.given["swSize"], "200")
	}
	if l.on("p") {
		ours["out"] = fmt.Sprintf("%s_%s_%d-%d-%d", l.given["p"], now.Format("2006-January-2"), now.Hour(), now.Minute(), now.Second())
	}
	switch {
	case strings.Contains(l.given["p"], "/"):
		return errors.New("-logPrefix cannot hold a /; to choose the directory, use --out")
	case l.on("ssp") && !l.on("spConfig"):
		return errors.New("-switchSchedPolicy needs the switching file; name it with -schedPolConfig")
	case ours["switching-window"] == "0":
		return errors.New("-schedWindowSize must be above 0")
	}
	for name, value := range ours {
		if !l.ours.Changed(name) {
			if err := l.ours.Set(name, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *commandLine) oldDefaults() configs.Run {
	run := configs.Default()
	run.Policy, run.Watts, run.ClassToWatts = "first-fit", "ignore", false
	if info, err := os.Stat("config"); err == nil && info.Mode().IsRegular() && !l.on("pcpCF") {
		run.PCP.Config, _ = filepath.Abs("config")
		l.notes = append(l.notes, `./config is read as the PCP config, as Elektron would; -pcpCF names another`)
	}
	if l.on("lgCfg") {
		l.notes = append(l.notes, "-lgCfg has no effect: every log is kept, and 'rheostat export --to elektron' writes Elektron's")
	}
	return run
}
