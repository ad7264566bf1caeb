// Package gridfile reads carbon intensities and electricity prices as grid operators,
// markets and forecasters publish them: in CSV, in JSON, or in ENTSO-E's XML.
package gridfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	maxBytes = 32 << 20
	maxSpans = 500_000
)

var errTooMany = fmt.Errorf("past the limit of %d values; cut the file to the time that you need", maxSpans)

// Options say what is wanted of a file.
type Options struct {
	// Price asks for prices, and not for carbon.
	Price bool
	// Forecast takes the forecast from a file that has the outcome too.
	Forecast bool
	// Zone is that of times that give none.
	Zone *time.Location
}

// File is grams of CO₂, or money, per kWh over time.
type File struct {
	// Dated is set if the times count from 1970, and not from the start of a run.
	Dated    bool
	Currency string
	// Spans are in order and do not overlap. There is at least one.
	Spans []Span
	// Notes are what the user should know of how the file was read.
	Notes []string
}

// Span is a value and the time for which it holds.
type Span struct {
	From, To units.Seconds
	Value    float64
}

// Read reads a file, whose content tells its format.
func Read(path string, options Options) (File, error) {
	data, err := input.ReadFile(path, maxBytes)
	if err != nil {
		return File{}, err
	}
	file, err := parse(data, options)
	for i, note := range file.Notes {
		file.Notes[i] = path + ": " + note
	}
	return file, input.In(path, err)
}

func parse(data []byte, options Options) (file File, err error) {
	if data, err = io.ReadAll(input.Text(bytes.NewReader(data))); err != nil {
		return file, err
	}
	switch text := bytes.TrimSpace(data); {
	case len(text) == 0:
		err = errors.New("the file is empty; download it again")
	case text[0] == '<':
		file, err = parseENTSOE(data, options)
	case text[0] == '{' || text[0] == '[':
		file, err = parseJSON(data, options)
	default:
		file, err = parseCSV(data, options)
	}
	if err == nil && len(file.Spans) == 0 {
		err = errors.New("the file has no values; give it rows of a time and a value")
	}
	return file, err
}

// point is a row of a file. Its To is 0 until it is known.
type point struct {
	Span
	// blank marks a row with no value, which begins a gap.
	blank bool
	line  int
}

// order sorts points by time, and drops those that only repeat another.
func order(points []point) ([]point, error) {
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.From, b.From) })
	points = slices.CompactFunc(points, func(a, b point) bool { return a.Span == b.Span && a.blank == b.blank })
	for i := 1; i < len(points); i++ {
		if above, p := points[i-1], points[i]; p.From == above.From || p.From < above.To {
			return nil, input.At(p.line, fmt.Errorf("this time has another value on line %d; keep to one zone or market, and give times their offset if the clocks change", above.line))
		}
	}
	return points, nil
}

// usualStep returns the longest of the steps between ordered points that are common, as
// both are in a file that goes from hours to quarters. It is 0 if none is.
func usualStep(points []point) (usual units.Seconds) {
	const common = 3 // in a row
	for i, run := 2, 1; i < len(points); i++ {
		step := points[i].From - points[i-1].From
		if run++; step != points[i-1].From-points[i-2].From {
			run = 1
		}
		if run >= common {
			usual = max(usual, step)
		}
	}
	return usual
}

// spansOf gives ordered points their ends. Each holds until the next, the last for as long
// as the one before, and a lone one for good. holes counts the steps that are longer than
// usual, which in a download are rows that are missing, and so gaps.
func spansOf(points []point, download bool) (spans []Span, holes int) {
	usual, length := cmp.Or(usualStep(points), units.Never), units.Longest
	for i, p := range points {
		if p.To == 0 {
			if i+1 < len(points) {
				if length = points[i+1].From - p.From; length > usual {
					holes++
				}
			}
			if download {
				length = min(length, usual)
			}
			p.To = p.From + length
		}
		if !p.blank {
			spans = append(spans, p.Span)
		}
	}
	return spans, holes
}
