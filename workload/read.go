package workload

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	maxFileBytes = 512 << 20
	// YAML is parsed whole, which takes some forty times the file's size.
	maxYAMLBytes = 32 << 20
	maxRows      = 5_000_000
	maxInstances = 20_000_000
)

// Options says what a workload is read for.
type Options struct {
	// Simulated tasks need a duration instead of a command, and have Truths.
	Simulated bool
	// KeepTruths gives Truths to a workload that is not simulated, so that
	// [Write] loses nothing. A duration that is not given is [units.Never].
	KeepTruths bool
	// CoresPerNode is the size of a whole-node task, into which the jobs of a
	// trace are cut. Without it, tasks have one core.
	CoresPerNode float64
	// IdleWatts is taken off the node power in a job trace, since a task's draw
	// is what it adds to a node above idle.
	IdleWatts units.Watts
}

// Read reads a workload file; see [Parse].
func Read(path string, opts Options) (Workload, error) {
	data, err := input.ReadFile(path, maxFileBytes)
	if err != nil {
		return Workload{}, err
	}
	return Parse(path, data, opts)
}

// Parse reads a workload in JSON, YAML, CSV, TSV or the Standard Workload
// Format, any of them gzipped. The extension of name gives the format or, if it
// is none of those, the first character of the text does.
func Parse(name string, data []byte, opts Options) (Workload, error) {
	b := builder{opts: opts}
	if err := b.read(name, data); err != nil {
		return Workload{}, input.In(name, err)
	}
	if len(b.Tasks) == 0 {
		return Workload{}, input.In(name, errors.New(strings.Join(append(b.Notes, "there are no tasks; list at least one"), "; ")))
	}
	b.Hash = Hash(b.Tasks, b.Truths)
	if !opts.Simulated && !opts.KeepTruths {
		b.Truths = nil
	}
	return b.Workload, nil
}

type format int

const (
	unknownFormat format = iota
	jsonFormat
	yamlFormat
	csvFormat
	tsvFormat
	swfFormat
)

var (
	formatOfExtension = map[string]format{
		".json": jsonFormat, ".yaml": yamlFormat, ".yml": yamlFormat, ".csv": csvFormat, ".tsv": tsvFormat, ".swf": swfFormat,
	}
	formatOfFirstByte = map[byte]format{'[': jsonFormat, '{': jsonFormat, '-': yamlFormat, '#': yamlFormat, ';': swfFormat}
)

func formatOf(name string) format {
	return formatOfExtension[filepath.Ext(strings.TrimSuffix(strings.ToLower(name), ".gz"))]
}

// builder gathers a workload's rows, and holds it to the limits.
type builder struct {
	Workload
	opts      Options
	instances int
	entry     entry
}

func (b *builder) read(name string, data []byte) error {
	data, err := textOf(data)
	if err != nil {
		return err
	}
	trimmed := bytes.TrimSpace(data)
	if len(trimmed) == 0 {
		return nil
	}
	kind := formatOf(name)
	if kind == unknownFormat {
		kind = formatOfFirstByte[trimmed[0]]
	}
	switch kind {
	case jsonFormat:
		b.expect(bytes.Count(data, []byte(`"cpu"`)))
		return tree.EachJSON(data, b.addNode)
	case yamlFormat:
		return b.readYAML(data)
	case swfFormat:
		return b.readSWF(data)
	}
	b.expect(bytes.Count(data, []byte{'\n'}))
	return b.readCSV(data)
}

func textOf(data []byte) (text []byte, err error) {
	if bytes.HasPrefix(data, []byte("\x1f\x8b")) {
		if data, err = input.Gunzip(data, maxFileBytes); err != nil {
			return nil, err
		}
	}
	if len(data) > maxFileBytes {
		return nil, input.TooLarge(maxFileBytes)
	}
	decoded := bytes.NewBuffer(make([]byte, 0, len(data)+bytes.MinRead))
	_, err = io.Copy(decoded, input.Text(bytes.NewReader(data)))
	return decoded.Bytes(), err
}

func (b *builder) readYAML(data []byte) error {
	if len(data) > maxYAMLBytes {
		return fmt.Errorf("%w; use JSON or CSV", input.TooLarge(maxYAMLBytes))
	}
	list, err := tree.ParseYAML(data)
	if err == nil {
		err = list.Want(tree.List)
	}
	for i := 0; err == nil && i < len(list.Items); i++ {
		err = b.addNode(list.Items[i])
	}
	return err
}

// expect makes room for about this many rows, which halves the peak memory of a
// large workload.
func (b *builder) expect(rows int) {
	rows = min(rows, maxRows)
	b.Tasks, b.Truths = make([]Task, 0, rows), make([]Truth, 0, rows)
}

// add appends a row that has been checked.
func (b *builder) add(task Task, truth Truth) error {
	if b.instances += task.Inst; b.instances > maxInstances || len(b.Tasks) == maxRows {
		return fmt.Errorf("past the limit of %d rows or %d instances; split the workload", maxRows, maxInstances)
	}
	b.Tasks, b.Truths = append(b.Tasks, task), append(b.Truths, truth)
	return nil
}

func (b *builder) note(format string, args ...any) {
	b.Notes = append(b.Notes, fmt.Sprintf(format, args...))
}
