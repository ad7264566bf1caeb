package settings

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// Load returns the defaults of T, overlaid with the file at path, then the
// variables, then the flags that [AddFlags] made. path may be "" and flags nil.
func Load[T any](path string, flags *pflag.FlagSet) (T, error) {
	file, err := ReadFile(path)
	if err != nil {
		return Defaults[T](), err
	}
	return Overlay(Defaults[T](), file, flags)
}

// Overlay is [Load] on top of base, for a file that has been read. The checks
// follow [Completer], and their errors are placed as its are.
func Overlay[T any](base T, file File, flags *pflag.FlagSet, checks ...func(T) error) (T, error) {
	fields := Fields[T]()
	given := map[string]tree.Node{}
	if err := flatten(fields, "", file.Root, given); err != nil {
		return base, input.In(file.Name, err)
	}
	if flags == nil {
		flags = new(pflag.FlagSet)
	}
	layers, err := layer(fields, given, flags)
	if err != nil {
		return base, err
	}
	var values []value
	for _, f := range fields {
		if !layers.IsSet(f.Key) {
			continue
		}
		switch won := layers.Get(f.Key).(type) {
		case tree.Node:
			values = append(values, value{field: f, node: won, file: file})
		case string:
			values = append(values, fromFlagOrVariable(f, won, flags))
		}
	}
	for _, v := range values {
		if other, _, _ := strings.Cut(v.field.needs(), ":"); other != "" && !layers.IsSet(other) {
			return base, v.locate(fmt.Errorf("has no effect without %q; set that too, or remove this", v.field.needs()))
		}
	}
	slices.SortStableFunc(values, func(a, b value) int { return cmp.Compare(a.rank, b.rank) })
	return apply(base, values, checks)
}

// layer has viper choose among flag, variable and file. The file's values go in
// as nodes, so that they keep their lines and the case of their own keys.
func layer(fields []Field, given map[string]tree.Node, flags *pflag.FlagSet) (*viper.Viper, error) {
	layers := viper.New()
	var errs []error
	for _, f := range fields {
		if node, ok := given[f.Key]; ok {
			errs = append(errs, layers.MergeConfigMap(map[string]any{f.Key: node}))
		}
		errs = append(errs, layers.BindEnv(append([]string{f.Key}, f.Variables()...)...))
		if flag := flags.Lookup(f.Flag()); flag != nil {
			errs = append(errs, layers.BindFlagValue(f.Key, textFlag{flag}))
		}
	}
	return layers, errors.Join(errs...)
}

// Change returns base with the keys of file, which may be dotted, laid over it.
// Variables and flags play no part.
func Change[T any](base T, file File, checks ...func(T) error) (T, error) {
	fields := Fields[T]()
	given := map[string]tree.Node{}
	if err := flatten(fields, "", file.Root, given); err != nil {
		return base, input.In(file.Name, err)
	}
	var values []value
	for _, f := range fields {
		values = append(values, value{field: f, node: given[f.Key], file: file})
	}
	return apply(base, values, checks)
}

// value is what a field was set to, and where.
type value struct {
	field Field
	node  tree.Node
	file  File
	// name is the flag or variable, and rank is higher for what wins.
	name string
	rank int
}

// fromFlagOrVariable returns the value that came from a flag, or else from a variable.
func fromFlagOrVariable(f Field, text string, flags *pflag.FlagSet) value {
	if flags.Changed(f.Flag()) {
		return value{field: f, node: tree.Text(text), name: "--" + f.Flag(), rank: 2}
	}
	names := f.Variables()
	name := names[slices.IndexFunc(names, func(name string) bool { return os.Getenv(name) != "" })]
	return value{field: f, node: tree.Text(text), name: name, rank: 1}
}

func (v value) locate(err error) error {
	return input.In(v.file.Name, input.At(v.node.Line, input.About(cmp.Or(v.name, v.field.Key), err)))
}

func apply[T any](settings T, values []value, checks []func(T) error) (T, error) {
	root := reflect.ValueOf(&settings).Elem()
	for _, v := range values {
		if err := v.field.assign(root, v.node, v.file.Dir); err != nil {
			return settings, v.locate(err)
		}
	}
	err := readSecrets(root)
	if err == nil {
		err = complete(root)
	}
	for i := 0; err == nil && i < len(checks); i++ {
		err = checks[i](settings)
	}
	invalid, _ := errors.AsType[keyError](err)
	if i := slices.IndexFunc(values, func(v value) bool { return v.field.Key == invalid.key }); i >= 0 {
		err = values[i].locate(invalid.error)
	}
	return settings, err
}
