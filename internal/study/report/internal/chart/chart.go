// Package chart describes the report's charts, and knows nothing of runs.
//
// Each kind of chart comes down to one form, a [Chart], whose marks are in the
// units of its axes. The page's script draws that form to fit the screen and the
// zoom, and has the same types in JSDoc. [Chart.SVG] draws it as a still picture.
package chart

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
)

// Chart is one or more plots that share a vertical axis.
type Chart struct {
	Heading
	Keys []Key `json:"keys,omitempty"`
	// Height is that of each plot, in pixels.
	Height float64 `json:"height"`
	Y      axis    `json:"y"`
	Plots  []plot  `json:"plots"`

	stack []Chart
}

// Heading is the text above a chart, which stays with it when it is saved.
type Heading struct {
	Title string `json:"title"`
	// Subtitle is about the whole chart. Zoomed in time, the stretch that is shown replaces it.
	Subtitle string `json:"subtitle"`
	// Note follows it at any zoom.
	Note string `json:"note"`
	// Mark says that the figures are not measurements, such as "Simulated".
	Mark string `json:"mark"`
}

// plot is a horizontal axis and the marks over it, from the back to the front.
type plot struct {
	Title  string  `json:"title"`
	X      axis    `json:"x"`
	Shades []Shade `json:"shades,omitempty"`
	Strips *strips `json:"strips,omitempty"`
	Layers []Layer `json:"layers,omitempty"`
	Lines  []line  `json:"lines,omitempty"`
	Bands  []Band  `json:"bands,omitempty"`
	Points []Point `json:"points,omitempty"`
	// Columns name the values of the layers' spans.
	Columns []axis `json:"columns,omitempty"`
	// Notes are written to the right of each row.
	Notes []string `json:"notes,omitempty"`
}

// Stack returns charts that make one still picture, each below the last.
func Stack(title string, charts ...Chart) Chart {
	return Chart{Heading: Heading{Title: title}, stack: charts}
}

// Pack returns the chart for the page's script: its JSON, gzipped, in base 64.
func (c Chart) Pack() (string, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(zipper).Encode(c), zipper.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

// Words returns what the chart says in words, for a reader who cannot see it.
func (c Chart) Words() []string {
	words := []string{c.Title, c.Mark, c.Subtitle, c.Note}
	for _, key := range c.Keys {
		words = append(words, key.Name)
	}
	for _, p := range c.Plots {
		words = append(words, p.Title)
		for _, point := range p.Points {
			words = append(words, point.Tip)
		}
		for row, note := range p.Notes {
			words = append(words, c.Y.Names[row]+", "+p.X.Label+": "+note)
		}
	}
	return slices.DeleteFunc(words, func(s string) bool { return s == "" })
}
