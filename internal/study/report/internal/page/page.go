// Package page lays out figures, tables and charts as one HTML file that loads
// nothing. Every text that it is given stays text.
package page

import "github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"

// Page is a report.
type Page struct {
	Kind, Title string
	// Facts are a few words each, shown below the title.
	Facts []string
	// Caveat says which figures are not measurements.
	Caveat   string
	Warnings []string
	Figures  []Figure
	Sections []Section
}

// Figure is a headline number.
type Figure struct {
	Label, Value, Detail string
	// Bad draws attention to it.
	Bad bool
	// Link is the address that the value leads to, if any.
	Link string
}

// Section is a part of a page. Each field may be empty.
type Section struct {
	Title  string
	Notes  []string
	Charts []chart.Chart
	Tables []Table
	Code   string
}

// Table is rows of cells.
type Table struct {
	Caption string
	Head    []Cell
	Rows    []Row
}

// Row is a line of a table. Pointing at it highlights the series of that name in the charts.
type Row struct {
	Series string
	Cells  []Cell
}

// Cell is a text, with a smaller one below it.
type Cell struct {
	Text, Below string
	Number      bool
	Tone        Tone
	// Link is the address that the text leads to, if any.
	Link string
	// Links are listed below the text.
	Links []Link
}

// Link leads to an address. Its title is shown under the pointer.
type Link struct{ Text, Title, Address string }

// Tone colours the smaller text of a cell.
type Tone string

// The tones besides the plain one.
const (
	Better Tone = "better"
	Worse  Tone = "worse"
)
