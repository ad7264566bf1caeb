// Package runfile makes a run's settings from its file, variables and flags, and
// holds the names in them to the registered policies and cappers.
package runfile

import (
	"errors"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// AddFlags adds a flag for every setting but the secrets.
func AddFlags(flags *pflag.FlagSet) { settings.AddFlags[configs.Run](flags) }

// Load reads a run file, and lays the RHEOSTAT_* variables and then the flags
// over it. file may be "" and flags nil. Paths in the result are absolute, and
// secrets have been read from their files. Policies and cappers must have been
// registered by now.
func Load(file string, flags *pflag.FlagSet) (configs.Run, error) {
	parsed, err := Read(file)
	if err != nil {
		return configs.Default(), err
	}
	return settings.Overlay(configs.Default(), parsed, flags, CheckNames)
}

// Read parses a run file. It refuses an empty file, such as a failed copy leaves, which would
// otherwise stand for the built-in example on this machine.
func Read(path string) (settings.File, error) {
	file, err := settings.ReadFile(path)
	if err == nil && path != "" && file.Root.Kind == tree.Null {
		err = input.In(path, errors.New("the file has no settings; give it at least a workload"))
	}
	return file, err
}

// Reload is [Load] for settings that [configs.Run.MarshalJSON] stored in the named file.
// They may name a policy that this program lacks.
func Reload(name string, stored []byte, flags *pflag.FlagSet) (configs.Run, error) {
	root, err := tree.ParseJSON(stored)
	if err != nil {
		return configs.Run{}, input.In(name, err)
	}
	return settings.Overlay(configs.Default(), settings.File{Name: name, Root: settings.WithoutRemoved[configs.Run](root)}, flags)
}
