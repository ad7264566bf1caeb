package settings

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// Completer is a struct that needs more than its tags can say. Complete is
// called once its fields are set, to derive defaults and check one field
// against another. An error made by [Invalid] is placed where that key was set.
type Completer interface{ Complete() error }

type keyError struct {
	key string
	error
}

func (e keyError) Error() string { return e.key + ": " + e.error.Error() }

// Invalid returns the error for a key whose value does not go with the others.
func Invalid(key, format string, args ...any) error {
	return keyError{key, fmt.Errorf(format, args...)}
}

// Defaults returns a T with every default set.
func Defaults[T any]() T {
	var value T
	setDefaults(reflect.ValueOf(&value).Elem())
	return value
}

func setDefaults(root reflect.Value) {
	for _, f := range fieldsOf(root.Type(), "", nil) {
		if !f.has("default") {
			continue
		}
		if err := f.set(f.in(root), tree.Text(f.Default()), ""); err != nil {
			panic(fmt.Sprintf("settings: the default of %s: %v", f.Key, err))
		}
	}
}

// Decode reads a T from a file alone, with no variables or flags.
func Decode[T any](file File) (T, error) {
	var value T
	err := decodeStruct(reflect.ValueOf(&value).Elem(), file.Root, file.Dir)
	return value, input.In(file.Name, err)
}

func decodeStruct(root reflect.Value, node tree.Node, dir string) error {
	setDefaults(root)
	fields := fieldsOf(root.Type(), "", nil)
	given := map[string]tree.Node{}
	if err := flatten(fields, "", node, given); err != nil {
		return err
	}
	for _, f := range fields {
		value, ok := given[f.Key]
		if !ok && f.Required() {
			return input.At(node.Line, fmt.Errorf("%s is missing; add it (%s)", f.Key, f.Help()))
		}
		if err := f.assign(root, value, dir); err != nil {
			return input.At(value.Line, input.About(f.Key, err))
		}
	}
	err := complete(root)
	invalid, _ := errors.AsType[keyError](err)
	return input.At(node.Line, input.At(given[invalid.key].Line, err))
}

func complete(root reflect.Value) error {
	if completer, ok := root.Addr().Interface().(Completer); ok {
		return completer.Complete()
	}
	return nil
}

// flatten files the values in node, which stands at key, under their fields' keys.
func flatten(fields []Field, key string, node tree.Node, given map[string]tree.Node) error {
	i := slices.IndexFunc(fields, func(f Field) bool {
		return f.Key == key || key != "" && f.Section == key && node.Kind == tree.Scalar
	})
	isSection := key == "" || slices.ContainsFunc(fields, func(f Field) bool { return strings.HasPrefix(f.Key, key+".") })
	switch {
	case i < 0 && !isSection:
		return input.At(node.Line, input.Unknown("key", key, keysNear(fields, key)))
	case node.Kind == tree.Null:
		return nil
	case i >= 0 && given[fields[i].Key].Kind != tree.Null:
		return input.At(node.Line, fmt.Errorf("%s is set twice; remove one", key))
	case i >= 0:
		given[fields[i].Key] = node
		return nil
	case key == "" && node.Kind != tree.Map:
		return node.Want(tree.Map)
	case node.Kind != tree.Map:
		return input.About(key, node.Want(tree.Map))
	}
	for _, item := range node.Items {
		name := input.Fold(item.Key)
		if key != "" || name == "" {
			name = key + "." + name
		}
		if err := flatten(fields, name, item, given); err != nil {
			return err
		}
	}
	return nil
}

// keysNear lists what an unknown key may have been meant as: the keys of its
// section, and those elsewhere that end the same.
func keysNear(fields []Field, unknown string) []string {
	cut := strings.LastIndex(unknown, ".") + 1
	var keys []string
	for _, f := range fields {
		if strings.HasSuffix("."+f.Key, "."+unknown[cut:]) || strings.ReplaceAll(f.Key, ".", "_") == unknown {
			keys = append(keys, f.Key)
		} else if rest, ok := strings.CutPrefix(f.Key, unknown[:cut]); ok {
			name, _, _ := strings.Cut(rest, ".")
			keys = append(keys, unknown[:cut]+name)
		}
	}
	if len(keys) == 0 && cut > 0 {
		return keysNear(fields, unknown[:cut-1])
	}
	return slices.Compact(keys)
}

// assign sets the field of root, unless node is null. A secret and the file that
// would hold it are one setting, so the later of them replaces the earlier.
func (f Field) assign(root reflect.Value, node tree.Node, dir string) error {
	if node.Kind == tree.Null {
		return nil
	}
	if f.Removed() {
		return fmt.Errorf("this setting is gone, so remove it: %s", f.tag.Get("removed"))
	}
	if f.has("secret") || f.has("path") {
		for secret, file := range secrets(root.Type()) {
			if f.Key == secret.Key || f.Key == file.Key {
				secret.in(root).SetZero()
				file.in(root).SetZero()
			}
		}
	}
	return f.set(f.in(root), node, dir)
}

// set never changes what value shares with another: lists, maps and pointers
// are made anew.
func (f Field) set(value reflect.Value, node tree.Node, dir string) error {
	switch kind := value.Kind(); {
	case value.Type() == nodeType:
		value.Set(reflect.ValueOf(node))
		return nil
	case kind == reflect.Struct:
		return decodeStruct(value, node, dir)
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		return f.set(value.Elem(), node, dir)
	case f.has("command"):
		words, err := command(node, dir)
		value.Set(reflect.ValueOf(words))
		return input.At(node.Line, err)
	case kind == reflect.Slice:
		return f.setList(value, node, dir)
	case kind == reflect.Map:
		return f.setMap(value, node, dir)
	}
	if err := node.Want(tree.Scalar); err != nil {
		return err
	}
	return input.At(node.Line, f.setScalar(value, node.Text, dir))
}

func (f Field) setList(list reflect.Value, node tree.Node, dir string) error {
	node, err := node.As(tree.List)
	if list.SetZero(); err != nil {
		return err
	}
	for i, item := range node.Items {
		list.Set(reflect.Append(list, reflect.Zero(list.Type().Elem())))
		if err := f.set(list.Index(i), item, dir); err != nil {
			return input.About(fmt.Sprint("entry ", i+1), err)
		}
	}
	list.Set(list.Slice3(0, list.Len(), list.Len()))
	return nil
}

func (f Field) setMap(values reflect.Value, node tree.Node, dir string) error {
	node, err := node.As(tree.Map)
	if values.SetZero(); err != nil || len(node.Items) == 0 {
		return err
	}
	values.Set(reflect.MakeMap(values.Type()))
	for _, item := range node.Items {
		value := reflect.New(values.Type().Elem()).Elem()
		if err := f.set(value, item, dir); err != nil {
			return input.About(item.Key, err)
		}
		values.SetMapIndex(reflect.ValueOf(item.Key), value)
	}
	return nil
}
