package workload

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

// Write writes w so that [Parse] reads it back under the same name: as YAML, CSV
// or TSV if that is the name's extension, else as JSON, and gzipped for ".gz".
func Write(out io.Writer, name string, w Workload) error {
	if plain, ok := strings.CutSuffix(name, ".gz"); ok {
		packed := gzip.NewWriter(out)
		if err := Write(packed, plain, w); err != nil {
			return err
		}
		return packed.Close()
	}
	switch formatOf(name) {
	case yamlFormat:
		return w.writeYAML(out)
	case csvFormat:
		return w.writeCSV(out, ',')
	case tsvFormat:
		return w.writeCSV(out, '\t')
	case swfFormat:
		return fmt.Errorf("%s: an SWF log cannot hold a workload; name a .json, .yaml or .csv file", name)
	}
	return w.writeJSON(out)
}

// written is a row as files spell it.
type written struct {
	Task
	Duration    *units.Seconds  `json:"duration,omitempty"`
	Draw        any             `json:"draw,omitempty"` // watts, or phases
	Sensitivity *float64        `json:"sensitivity,omitempty"`
	Response    []ResponsePoint `json:"response,omitempty"`
}

// marshal returns row i as one line of JSON, from which the other formats are made.
func (w Workload) marshal(i int) ([]byte, error) {
	row := written{Task: w.Tasks[i]}
	if row.SubmitDir = ""; w.Truths != nil {
		truth := w.Truths[i]
		if truth.Duration != units.Never && len(truth.Phases) < 2 {
			row.Duration = &truth.Duration
		}
		if truth.Sensitivity != 1 {
			row.Sensitivity = &truth.Sensitivity
		}
		row.Draw, row.Response = drawOf(truth.Phases), truth.Response
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(row)
	return bytes.TrimSpace(line.Bytes()), err
}

func drawOf(phases []Phase) any {
	switch len(phases) {
	case 0:
		return nil
	case 1:
		return phases[0].Draw
	}
	pairs := make([][2]float64, len(phases))
	for i, phase := range phases {
		pairs[i] = [2]float64{float64(phase.Duration), float64(phase.Draw)}
	}
	return pairs
}

func (w Workload) writeJSON(out io.Writer) error {
	text := bufio.NewWriter(out)
	fmt.Fprint(text, "[") // Flush reports any failure
	for i := range w.Tasks {
		line, err := w.marshal(i)
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprint(text, ",")
		}
		fmt.Fprintf(text, "\n  %s", line)
	}
	fmt.Fprint(text, "\n]\n")
	return text.Flush()
}

func (w Workload) writeYAML(out io.Writer) error {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for i := range w.Tasks {
		line, err := w.marshal(i)
		if err != nil {
			return err
		}
		var document yaml.Node
		if err := yaml.Unmarshal(line, &document); err != nil {
			return err
		}
		row := document.Content[0]
		unquote(row)
		row.Style = 0
		list.Content = append(list.Content, row)
	}
	return yaml.NewEncoder(out).Encode(list)
}

// unquote leaves the encoder to quote only the text that needs it.
func unquote(node *yaml.Node) {
	if !strings.Contains(node.Value, "\n") && node.Value != "<<" {
		node.Style &^= yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

func (w Workload) writeCSV(out io.Writer, separator rune) error {
	rows := make([]map[string]json.RawMessage, len(w.Tasks))
	for i := range rows {
		line, err := w.marshal(i)
		if err == nil {
			err = json.Unmarshal(line, &rows[i])
		}
		if err != nil {
			return err
		}
	}
	columns := slices.DeleteFunc(slices.Clone(fieldNames), func(name string) bool {
		return !slices.ContainsFunc(rows, func(row map[string]json.RawMessage) bool { return row[name] != nil })
	})
	records := [][]string{columns}
	for _, row := range rows {
		cells := make([]string, len(columns))
		for i, name := range columns {
			if cells[i] = cellOf(row[name]); strings.Contains(cells[i], "\r") {
				return fmt.Errorf("task %d: %s holds a carriage return, which CSV does not keep; name a .json or .yaml file", len(records), name)
			}
		}
		records = append(records, cells)
	}
	writer := csv.NewWriter(out)
	writer.Comma = separator
	return writer.WriteAll(records)
}

// cellOf leaves numbers, lists and maps as JSON.
func cellOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return table.Guard(text)
	}
	return string(value)
}
