package workload

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

const (
	maxFileBytes = 512 << 20
	maxYAMLBytes = 32 << 20
)

// Options says what a workload is read for.
type Options struct {
	// Simulated tasks need a duration instead of a command, and have Truths.
	Simulated bool
	// KeepTruths gives Truths to a workload that is not simulated, so that
	// [Write] loses nothing. A duration that is not given is [units.Never].
	KeepTruths bool
	// Machines are the nodes that a trace's jobs are laid out on. Without any, each
	// has one core and draws nothing.
	Machines []Machine
	// Zone is that of a trace's dates where they give none. nil is UTC.
	Zone *time.Location
}

// Read reads a workload file; see [Parse].
func Read(path string, opts Options) (Workload, error) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		data, err := input.ReadFile(path, maxFileBytes) // a pipe can be read only once
		if err != nil {
			return Workload{}, err
		}
		return Parse(path, data, opts)
	}
	file, err := os.Open(path)
	if err != nil {
		return Workload{}, input.In(path, errors.Unwrap(err))
	}
	defer file.Close()
	return readFrom(path, file, opts)
}

// Parse reads a workload in JSON, YAML, CSV, TSV, the Standard Workload Format or
// the output of sacct, any of them gzipped. The extension of name gives the format or, if it
// is none of those, the first character of the text does.
func Parse(name string, data []byte, opts Options) (Workload, error) {
	return readFrom(name, bytes.NewReader(data), opts)
}

func readFrom(name string, file io.ReaderAt, opts Options) (Workload, error) {
	b := builder{opts: opts, latest: map[string]int{}}
	if err := b.read(name, file); err != nil {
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

// read goes through the file twice and never holds it: first for its size, then
// a row at a time, as far as the first mistake.
func (b *builder) read(name string, file io.ReaderAt) error {
	size, err := extentOf(file)
	if err != nil {
		return err
	}
	content, err := unpacked(file)
	if err != nil {
		return err
	}
	text := bufio.NewReaderSize(input.Text(content), 64<<10)
	head, err := text.Peek(text.Size())
	kind := formatOf(name)
	if kind != jsonFormat && kind != yamlFormat && kind != swfFormat && !startsList(head) {
		if layout, found := findSacctHeader(head); found {
			return b.readSacct(text, layout)
		}
	}
	if head = bytes.TrimSpace(head); len(head) == 0 && errors.Is(err, io.EOF) {
		return nil
	} else if len(head) > 0 && kind == unknownFormat {
		kind = formatOfFirstByte[head[0]]
	}
	switch kind {
	case jsonFormat:
		b.expected = size.cpuKeys
		return tree.EachJSON(text, b.addNode)
	case yamlFormat:
		data, err := input.ReadAll(text, maxYAMLBytes)
		if err != nil {
			return fmt.Errorf("%w; use JSON or CSV", err)
		}
		return tree.EachYAML(data, b.addNode)
	case swfFormat:
		return b.readSWF(text)
	}
	b.expected = size.lines
	return b.readCSV(text)
}

// startsList reports whether a text begins as a workload in JSON or YAML does.
func startsList(head []byte) bool {
	head = bytes.TrimSpace(head)
	return len(head) > 0 && strings.IndexByte("[{-", head[0]) >= 0
}

// unpacked reads a file from its start, through gzip if it needs that.
func unpacked(file io.ReaderAt) (io.Reader, error) {
	content := bufio.NewReader(io.NewSectionReader(file, 0, maxFileBytes+1))
	if magic, _ := content.Peek(2); string(magic) == "\x1f\x8b" {
		return gzip.NewReader(content)
	}
	return content, nil
}

// extent counts a file's bytes, and what marks its rows in CSV and in JSON.
type extent struct{ bytes, lines, cpuKeys int }

func (e *extent) Write(chunk []byte) (int, error) {
	e.bytes += len(chunk)
	e.lines += bytes.Count(chunk, []byte("\n"))
	e.cpuKeys += bytes.Count(chunk, []byte(`"cpu"`)) + 1 // one may straddle two chunks
	return len(chunk), nil
}

func extentOf(file io.ReaderAt) (size extent, err error) {
	content, err := unpacked(file)
	if err == nil {
		_, err = io.Copy(&size, io.LimitReader(content, maxFileBytes+1))
	}
	if err != nil {
		return size, fmt.Errorf("cannot be unpacked or read: %w", err)
	}
	if size.bytes > maxFileBytes {
		return size, input.TooLarge(maxFileBytes)
	}
	return size, nil
}
