package settings

import (
	"reflect"
	"strings"
)

// Document is settings in the shape of their file, for a JSON or YAML encoder.
type Document = map[string]any

// All returns every setting but the secrets.
func All[T any](settings T) Document {
	return encodeStruct(reflect.ValueOf(settings), reflect.Value{})
}

// Changed returns the settings that differ from their defaults, less the secrets.
func Changed[T any](settings T) Document {
	return encodeStruct(reflect.ValueOf(settings), reflect.ValueOf(Defaults[T]()))
}

// encodeStruct leaves out what is the same in defaults, if that is valid.
func encodeStruct(root, defaults reflect.Value) Document {
	document := Document{}
	for _, f := range fieldsOf(root.Type(), "", nil) {
		value := f.in(root)
		if f.has("secret") || f.Removed() || defaults.IsValid() && reflect.DeepEqual(value.Interface(), f.in(defaults).Interface()) {
			continue
		}
		put(document, f.Key, encode(value))
	}
	return document
}

func put(document Document, key string, value any) {
	name, rest, nested := strings.Cut(key, ".")
	if !nested {
		document[key] = value
		return
	}
	section, ok := document[name].(Document)
	if !ok {
		section = Document{}
		document[name] = section
	}
	put(section, rest, value)
}

func encode(value reflect.Value) any {
	switch unit := scalarOf(value.Type()).unit; {
	case unit != "":
		return plain(value.Float()) + unit
	case value.Kind() == reflect.Pointer && !value.IsNil():
		return encode(value.Elem())
	case value.Kind() == reflect.Struct:
		return encodeStruct(value, reflect.Value{})
	case value.Kind() == reflect.Slice:
		list := make([]any, value.Len())
		for i := range list {
			list[i] = encode(value.Index(i))
		}
		return list
	}
	return value.Interface()
}
