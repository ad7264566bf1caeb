package configs

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// Default returns the settings of a run that sets nothing.
func Default() Run { return settings.Defaults[Run]() }

// AddFlags adds a flag for every setting but the secrets.
func AddFlags(flags *pflag.FlagSet) { settings.AddFlags[Run](flags) }

// Load reads a run file, and lays the RHEOSTAT_* variables and then the flags
// over it. file may be "" and flags nil. Paths in the result are absolute, and
// secrets have been read from their files. Policies and cappers must have been
// registered by now.
func Load(file string, flags *pflag.FlagSet) (Run, error) {
	read, err := readRunFile(file)
	if err != nil {
		return Default(), err
	}
	return settings.Overlay(Default(), read, flags, checkNames)
}

// readRunFile refuses an empty file, such as a failed copy leaves, which would
// otherwise stand for the built-in example on this machine.
func readRunFile(path string) (settings.File, error) {
	file, err := settings.ReadFile(path)
	if err == nil && path != "" && file.Root.Kind == tree.Null {
		err = input.In(path, errors.New("the file has no settings; give it at least a workload"))
	}
	return file, err
}

// Reload is [Load] for settings that [Run.MarshalJSON] stored in the named file.
// They may name a policy that this program lacks.
func Reload(name string, stored []byte, flags *pflag.FlagSet) (Run, error) {
	root, err := tree.ParseJSON(stored)
	if err != nil {
		return Run{}, input.In(name, err)
	}
	return settings.Overlay(Default(), settings.File{Name: name, Root: settings.WithoutRemoved[Run](root)}, flags)
}

// With returns r with one setting changed. The value is written as for a flag;
// a section takes a map, as in With("capper", "{name: extrema, hi: 900W}").
func (r Run) With(key, value string) (Run, error) {
	item := tree.Text(value)
	if strings.HasPrefix(value, "{") {
		var err error
		if item, err = item.As(tree.Map); err != nil {
			return r, input.About(key, err)
		}
	}
	item.Key = key
	return settings.Change(r, settings.File{Root: tree.Node{Kind: tree.Map, Items: []tree.Node{item}}})
}

// MarshalJSON returns every setting that bears on the run's result, in the shape
// of a run file. Secrets are left out.
func (r Run) MarshalJSON() ([]byte, error) { return json.Marshal(settings.All(r.lasting())) }

// YAML returns the shortest run file that repeats the run. Secrets are left out.
func (r Run) YAML() string {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(settings.Changed(r.lasting())); err != nil {
		panic(err) // settings are plain values
	}
	return text.String()
}

// A password may hold any character, so it runs to the last @.
var credentials = regexp.MustCompile(`://.*@`)

// lasting returns r without what belongs to one invocation or has no effect, and
// without the passwords in its URLs.
func (r Run) lasting() Run {
	r.Out, r.Resume, r.JSON, r.DryRun = "", "", false, false
	if r.Master == "local" {
		r.Cluster = ""
	}
	for _, address := range []*string{&r.Master, &r.Influx.URL} {
		*address = credentials.ReplaceAllString(*address, "://")
	}
	return r
}
