package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"io"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
)

var (
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

// Write writes the page.
func (p *Page) Write(w io.Writer) error {
	_, err := io.WriteString(w, string("<!doctype html>\n"+element(`html lang="en"`, p.head(), p.body())+"\n"))
	return err
}

func (p *Page) head() markup {
	// The browser is told to load nothing, and to run no script but ours.
	digest := sha256.Sum256([]byte(script))
	policy := "default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-" + base64.StdEncoding.EncodeToString(digest[:]) + "'"
	return element("head",
		`<meta charset="utf-8">`,
		`<meta name="viewport" content="width=device-width, initial-scale=1">`,
		`<meta http-equiv="Content-Security-Policy"`+attribute("content", policy)+`>`,
		`<link rel="icon" href="data:,">`,
		element("title", text(p.Title+" · Rheostat")),
		element("style", markup(style)))
}

func (p *Page) body() markup {
	return element("body",
		element("header",
			element(`p class="kind"`, text("Rheostat · "+p.Kind)),
			element("h1", text(p.Title)),
			element(`ul class="facts"`, texts("li", p.Facts))),
		element("main",
			optional(`p class="caveat"`, text(p.Caveat)),
			optional(`ul class="warnings"`, texts("li", p.Warnings)),
			optional(`dl class="figures"`, each(p.Figures, Figure.render)),
			each(p.Sections, Section.render)),
		element(`div id="tip" role="tooltip" hidden`),
		element(`script type="module"`, markup(script)))
}

func (f Figure) render() markup {
	return element("div"+class("bad", f.Bad),
		element("dt", text(f.Label)), element("dd", text(f.Value)), element(`dd class="detail"`, text(f.Detail)))
}

func (s Section) render() markup {
	return element("section",
		element("h2", text(s.Title)), texts("p", s.Notes), each(s.Charts, figure), each(s.Tables, Table.render), optional("pre", text(s.Code)))
}

func figure(c chart.Chart) markup {
	var hover []byte
	if c.Hover != nil {
		// Marshal escapes "<", so no text ends the element. Should it fail, the chart only lacks its zoom.
		hover, _ = json.Marshal(c.Hover)
	}
	return element("figure", markup(c.SVG()), optional(`script type="application/json"`, markup(hover)))
}

func (t Table) render() markup {
	head := each(t.Head, func(c Cell) markup { return element(`th scope="col"`+class("number", c.Number), text(c.Text)) })
	return element(`div class="table"`, element("table",
		optional("caption", text(t.Caption)), element("thead", element("tr", head)), element("tbody", each(t.Rows, Row.render))))
}

func (r Row) render() markup {
	return element("tr"+attribute("data-series", r.Series), each(r.Cells, Cell.render))
}

func (c Cell) render() markup {
	content := text(c.Text)
	if c.Link != "" {
		content = element("a"+attribute("href", c.Link), content)
	}
	return element("td"+class("number", c.Number), content, optional("small"+class(string(c.Tone), c.Tone != ""), text(c.Below)))
}
