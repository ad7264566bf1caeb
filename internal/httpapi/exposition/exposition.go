// Package exposition writes metrics in Prometheus's text format. That takes a few
// lines, where the client library would cost a good part of the agent's memory.
package exposition

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

// Page is a page of metrics, whose names all start with "rheostat_".
type Page struct {
	text   bytes.Buffer
	family string
}

// Begin starts a family of a kind, "gauge" or "counter".
func (p *Page) Begin(name, kind, help string) {
	p.family = "rheostat_" + name
	fmt.Fprintf(&p.text, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", p.family, help, kind)
}

var escape = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// Number is what a metric's value may be.
type Number interface{ ~float64 | ~int | ~uint64 }

// Add writes a value of the current family, with one label if label is not empty.
func Add[T Number](p *Page, label, name string, value T) {
	p.text.WriteString(p.family)
	if label != "" {
		fmt.Fprintf(&p.text, `{%s="%s"}`, label, escape.Replace(name))
	}
	p.text.WriteString(" " + strconv.FormatFloat(float64(value), 'f', -1, 64) + "\n")
}

// Gauge writes a family of one value.
func Gauge[T Number](p *Page, name, help string, value T) {
	p.Begin(name, "gauge", help)
	Add(p, "", "", value)
}

// Known is [Gauge], but leaves out a figure that is 0, which means unknown or none.
func Known[T Number](p *Page, name, help string, value T) {
	if value != 0 {
		Gauge(p, name, help, value)
	}
}

// Flag writes a gauge that is 1 or 0.
func (p *Page) Flag(name, help string, set bool) {
	value := 0
	if set {
		value = 1
	}
	Gauge(p, name, help, value)
}

// Send answers a scrape with the page.
func (p *Page) Send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = p.text.WriteTo(w) // The caller has gone.
}
