// Package page lays out figures, tables and charts as one HTML file that loads
// nothing. Every text that it is given stays text.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"sync"

	"github.com/rheostat-sched/rheostat/report/internal/chart"
)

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
}

// Tone colours the smaller text of a cell.
type Tone string

// The tones besides the plain one.
const (
	Better Tone = "better"
	Worse  Tone = "worse"
)

var (
	//go:embed page.html
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// parsed is put off until a page is written, since most commands write none.
var parsed = sync.OnceValue(func() *template.Template {
	digest := sha256.Sum256([]byte(script))
	return template.Must(template.New("page").Funcs(template.FuncMap{
		"style":      func() template.CSS { return template.CSS(style) },
		"script":     func() template.JS { return template.JS(script) },
		"scriptHash": func() string { return base64.StdEncoding.EncodeToString(digest[:]) },
		"svg":        func(c chart.Chart) template.HTML { return template.HTML(c.SVG()) },
	}).Parse(layout))
})

// Write writes the page.
func (p *Page) Write(w io.Writer) error { return parsed().Execute(w, p) }
