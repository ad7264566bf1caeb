package settings

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// scalar is how a type of single value is named and, if it is an amount, read
// and written.
type scalar struct {
	name, unit string
	parse      func(string) (float64, error)
}

func amount[T ~float64](name, unit string, parse func(string) (T, error)) scalar {
	return scalar{name, unit, func(text string) (float64, error) {
		value, err := parse(text)
		return float64(value), err
	}}
}

func scalarOf(typ reflect.Type) scalar {
	switch typ {
	case reflect.TypeFor[units.Watts]():
		return amount("watts", "W", input.ParseWatts)
	case reflect.TypeFor[units.Seconds]():
		return amount("time", "s", input.ParseSeconds)
	case reflect.TypeFor[units.MiB]():
		return amount("size", "MiB", input.ParseMiB)
	}
	switch typ.Kind() {
	case reflect.Float64:
		return amount("number", "", input.ParseNumber)
	case reflect.Int, reflect.Int64:
		return scalar{name: "int"}
	case reflect.Bool:
		return scalar{name: "bool"}
	}
	return scalar{name: "text"}
}

// setScalar reads text into value. Relative paths start from dir.
func (f Field) setScalar(value reflect.Value, text, dir string) error {
	switch value.Kind() {
	case reflect.String:
		text, err := f.text(text, dir)
		value.SetString(text)
		return err
	case reflect.Bool:
		on, err := parseBool(text)
		value.SetBool(on)
		return err
	case reflect.Int, reflect.Int64:
		whole, err := input.ParseInt(text)
		if err != nil {
			return err
		}
		value.SetInt(int64(whole))
		return f.inRange(float64(whole), text)
	case reflect.Float64:
		number, err := scalarOf(value.Type()).parse(text)
		if err != nil {
			return err
		}
		value.SetFloat(number)
		return f.inRange(number, text)
	}
	panic("settings: key " + f.Key + " has the unsupported type " + value.Type().String())
}

func (f Field) inRange(number float64, text string) error {
	least, _ := strconv.ParseFloat(f.tag.Get("min"), 64)
	if number < least {
		return fmt.Errorf("%s is too small; give at least %s%s", text, plain(least), scalarOf(f.typ).unit)
	}
	if most, err := strconv.ParseFloat(f.tag.Get("max"), 64); err == nil && number > most {
		return fmt.Errorf("%s is too large; give at most %s%s", text, plain(most), scalarOf(f.typ).unit)
	}
	return nil
}

func plain(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func parseBool(text string) (bool, error) {
	switch input.Fold(text) {
	case "true", "t", "yes", "on", "1":
		return true, nil
	case "false", "f", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%.40q is neither true nor false", text)
}

func (f Field) text(text, dir string) (string, error) {
	switch choices := f.choices(); {
	case choices != nil:
		i := slices.IndexFunc(choices, func(choice string) bool { return input.Fold(choice) == input.Fold(text) })
		if i < 0 {
			return "", input.Unknown("value", text, choices)
		}
		return choices[i], nil
	case text == "":
		return "", nil
	case f.has("path"):
		return absolute(text, dir)
	case f.has("limit"):
		return limit(text, dir)
	}
	return text, nil
}

func absolute(path, dir string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}

// limit returns "" for no limit, watts as they were written, or an absolute path.
func limit(text, dir string) (string, error) {
	if input.Fold(text) == "none" {
		return "", nil
	}
	watts, notWatts := input.ParseWatts(text)
	if notWatts == nil && watts == 0 {
		return "", errors.New(`no cluster can keep to 0 W; for no budget, write "none"`)
	} else if notWatts == nil {
		return text, nil
	}
	path, err := absolute(text, dir)
	if _, missing := os.Stat(path); missing != nil {
		return "", fmt.Errorf("%w; nor is there a schedule at %s", notWatts, path)
	}
	return path, err
}
