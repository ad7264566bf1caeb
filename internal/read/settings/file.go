package settings

import (
	"errors"
	"iter"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

const (
	maxFileBytes   = 8 << 20
	maxSecretBytes = 1 << 20
)

// File is a parsed settings file. The zero File sets nothing.
type File struct {
	// Name is for messages, and Dir is where relative paths start.
	Name, Dir string
	Root      tree.Node
}

// ReadFile reads a YAML or JSON file. For "" it returns the zero File.
func ReadFile(path string) (File, error) {
	if path == "" {
		return File{}, nil
	}
	data, err := input.ReadFile(path, maxFileBytes)
	if err != nil {
		return File{}, err
	}
	return ParseFile(path, data)
}

// ParseFile is [ReadFile] for content that is at hand.
func ParseFile(path string, data []byte) (File, error) {
	root, err := tree.ParseYAML(data)
	return File{path, filepath.Dir(path), root}, input.In(path, err)
}

// secrets yields each secret that has a KEY_file, and that field.
func secrets(root reflect.Type) iter.Seq2[Field, Field] {
	return func(yield func(Field, Field) bool) {
		fields := fieldsOf(root, "", nil)
		for _, secret := range fields {
			if !secret.has("secret") {
				continue
			}
			i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == secret.Key+"_file" })
			if i >= 0 && !yield(secret, fields[i]) {
				return
			}
		}
	}
}

func readSecrets(root reflect.Value) error {
	for secret, file := range secrets(root.Type()) {
		path := file.in(root).String()
		if path == "" || !secret.in(root).IsZero() {
			continue
		}
		data, err := input.ReadFile(path, maxSecretBytes)
		text := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
		if err == nil && text == "" {
			err = input.In(path, errors.New("the file is empty; put the secret in it"))
		}
		if err != nil {
			return keyError{file.Key, err}
		}
		secret.in(root).SetString(text)
	}
	return nil
}
