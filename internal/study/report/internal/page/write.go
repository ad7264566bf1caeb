package page

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"io"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/chart"
)

var (
	//go:embed page.css
	style string
	//go:embed script
	scripts embed.FS
)

// script returns the files of the script as one.
func script() (all []byte) {
	files, _ := scripts.ReadDir("script") // They are part of the program.
	for _, file := range files {
		text, _ := scripts.ReadFile("script/" + file.Name())
		all = append(all, text...)
	}
	return all
}

// Write writes the page.
func (p *Page) Write(w io.Writer) error {
	_, err := io.WriteString(w, string("<!doctype html>\n"+element(`html lang="en"`, p.head(), p.body())+"\n"))
	return err
}

func (p *Page) head() markup {
	// The browser is told to load nothing, and to run no script but ours.
	digest := sha256.Sum256(script())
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
			element("noscript", element(`p class="caveat"`, "The charts need JavaScript.")),
			optional(`p class="caveat"`, text(p.Caveat)),
			optional(`ul class="warnings"`, texts("li", p.Warnings)),
			optional(`dl class="figures"`, each(p.Figures, Figure.render)),
			each(p.Sections, Section.render)),
		element(`div id="tip" role="status" hidden`),
		element("script", markup(script())))
}

func (f Figure) render() markup {
	return element("div"+class("bad", f.Bad),
		element("dt", text(f.Label)), element("dd", Link{Text: f.Value, Address: f.Link}.render()), element(`dd class="detail"`, text(f.Detail)))
}

func (s Section) render() markup {
	return element("section",
		element("h2", text(s.Title)), texts("p", s.Notes), each(s.Charts, figure), each(s.Tables, Table.render), optional("pre", text(s.Code)))
}

// figure gives a chart to the script to draw. Its words are for those who cannot see that.
func figure(c chart.Chart) markup {
	words := element("figcaption", texts("p", c.Words()))
	packed, err := c.Pack()
	if err != nil {
		return element("div", texts("p", []string{c.Title + " cannot be drawn: " + err.Error()}))
	}
	return element("figure", words, element(`script type="application/gzip"`, markup(packed)))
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
	return element("td"+class("number", c.Number), Link{Text: c.Text, Address: c.Link}.render(),
		optional("small"+class(string(c.Tone), c.Tone != ""), text(c.Below)), optional(`div class="links"`, each(c.Links, Link.render)))
}

func (l Link) render() markup {
	if l.Address == "" {
		return element("span", text(l.Text))
	}
	return element("a"+attribute("href", l.Address)+attribute("title", l.Title), text(l.Text))
}
