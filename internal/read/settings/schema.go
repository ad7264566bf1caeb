// Package settings fills a struct from a YAML or JSON file, RHEOSTAT_*
// variables and flags, as its tags describe:
//
//	key       the name in the file; a struct with one is a section, and an
//	          embedded struct without one adds its keys to its parent
//	default   the value, as a user would write it
//	help      one line for the flag and the manual
//	bare      a plain value given to the section sets this field
//	path      a file name, made absolute; in a file, it is relative to that file
//	command   a list of a program and its arguments, or plain words; the program may be a path
//	limit     watts, "none" or the path of a schedule
//	secret    has no flag and is never written; a sibling KEY_file is read into it
//	oneof     the values allowed, with commas between
//	min, max  the range of a number, which otherwise is not negative
//	needs     "KEY: VALUE"; [Overlay] refuses this key unless that one is given too, with any value
//	removed   what replaces a setting of an earlier release, which is refused with that
//	required  must be given, in the entries of a list and in [Decode]
//
// A field is a string, bool, int, int64, float64, [units.Watts], [units.Seconds]
// or [units.MiB], or a pointer to, list of or map from strings to those or to a
// struct. The key agents.token_file has the flag --agents-token-file and the
// variable RHEOSTAT_AGENTS_TOKEN_FILE.
package settings

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// Field is one setting.
type Field struct {
	// Key is the full key, such as "budget.limit".
	Key string
	// Section is set on a bare field, to the key of its section.
	Section string

	tag   reflect.StructTag
	typ   reflect.Type
	index []int
}

// Fields lists the settings of T, in the order of the struct.
func Fields[T any]() []Field { return fieldsOf(reflect.TypeFor[T](), "", nil) }

func fieldsOf(section reflect.Type, prefix string, index []int) []Field {
	var fields []Field
	for member := range section.Fields() {
		key, keyed := member.Tag.Lookup("key")
		f := Field{Key: prefix + key, tag: member.Tag, typ: member.Type, index: slices.Concat(index, member.Index)}
		switch {
		case member.Anonymous && !keyed:
			fields = append(fields, fieldsOf(f.typ, prefix, f.index)...)
		case !keyed:
		case f.typ.Kind() == reflect.Struct && f.typ != nodeType:
			fields = append(fields, fieldsOf(f.typ, f.Key+".", f.index)...)
		default:
			if f.has("bare") {
				f.Section = strings.TrimSuffix(prefix, ".")
			}
			fields = append(fields, f)
		}
	}
	return fields
}

// A field of this type keeps its part of the file as it is.
var nodeType = reflect.TypeFor[tree.Node]()

func (f Field) has(tag string) bool {
	_, ok := f.tag.Lookup(tag)
	return ok
}

func (f Field) needs() string { return f.tag.Get("needs") }

func (f Field) in(root reflect.Value) reflect.Value { return root.FieldByIndex(f.index) }

// Flag returns the name of the flag, without dashes, or "" for a secret.
func (f Field) Flag() string {
	if f.has("secret") {
		return ""
	}
	return strings.NewReplacer(".", "-", "_", "-").Replace(f.names()[0])
}

// Variables returns the environment variables that set the field, the usual one first.
func (f Field) Variables() []string {
	names := f.names()
	for i, name := range names {
		names[i] = "RHEOSTAT_" + strings.ToUpper(strings.ReplaceAll(name, ".", "_"))
	}
	return names
}

func (f Field) names() []string {
	if f.Section != "" {
		return []string{f.Section, f.Key}
	}
	return []string{f.Key}
}

// Default returns the default as a user would write it, or "".
func (f Field) Default() string { return f.tag.Get("default") }

// Removed reports whether the field is only there to refuse a former setting.
func (f Field) Removed() bool { return f.has("removed") }

// Required reports whether the field must be given.
func (f Field) Required() bool { return f.has("required") }

// Help returns the description, with the choices if there are any.
func (f Field) Help() string {
	if choices := f.choices(); choices != nil {
		return f.tag.Get("help") + ": " + strings.Join(choices, ", ")
	}
	return f.tag.Get("help")
}

func (f Field) choices() []string {
	if !f.has("oneof") {
		return nil
	}
	return strings.Split(f.tag.Get("oneof"), ",")
}

// Type returns a word for what the field takes, such as "watts" or "path".
func (f Field) Type() string {
	typ := f.typ
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	switch {
	case f.has("path"):
		return "path"
	case f.has("limit"):
		return "limit"
	case f.has("command"):
		return "command"
	case typ.Kind() == reflect.Slice:
		return "list"
	case typ.Kind() == reflect.Map:
		return "map"
	}
	return scalarOf(typ).name
}
