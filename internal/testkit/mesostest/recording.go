package mesostest

import (
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Line is one line of a recording of Apache Mesos 1.12.0-dev.
type Line struct {
	// T is seconds from the recording's start.
	T float64 `json:"t"`
	// Dir is "call", "response", "event" or "note".
	Dir string `json:"dir"`
	// API is "scheduler", "operator", "agent" or "resource_provider".
	API string `json:"api"`
	// Who names the client, and N pairs a call with its response.
	Who string `json:"who"`
	N   int    `json:"n"`
	// Method is empty for POST.
	Method  string            `json:"method"`
	Path    string            `json:"path"`
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers"`
	// Body is a message in JSON, or a JSON string for a note or a body of plain text.
	Body json.RawMessage `json:"body"`
}

// Text returns the body as it was on the wire.
func (l Line) Text() string {
	var text string
	if json.Unmarshal(l.Body, &text) != nil {
		return string(l.Body)
	}
	return text
}

// Recording reads one of the recordings in this package's testdata, such as
// "01-lifecycle".
func Recording(t testing.TB, name string) []Line {
	t.Helper()
	file, err := os.Open(filepath.Join(testenv.Root(), "internal", "testkit", "mesostest", "testdata", name+".jsonl.gz"))
	must(t, err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	must(t, err)
	var lines []Line
	for decoder := json.NewDecoder(text); decoder.More(); {
		var line Line
		must(t, decoder.Decode(&line))
		lines = append(lines, line)
	}
	return lines
}
