package report

import (
	"net/url"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// locate gives each run its address as seen from a directory: that of its page or,
// if it has none, of its own directory. Relative ones survive a move of the whole.
func (c *Comparison) locate(dir string) {
	from, _ := filepath.Abs(dir)
	for _, r := range c.rows {
		for _, result := range r.Results {
			to, _ := filepath.Abs(result.Dir)
			relative, _ := filepath.Rel(from, to) // Both are absolute.
			if _, err := os.Stat(filepath.Join(to, PageFile)); err == nil {
				relative = filepath.Join(relative, PageFile)
			}
			result.address = (&url.URL{Path: "./" + filepath.ToSlash(relative)}).String()
		}
	}
}

// link returns the address of the run that stands for a row.
func (r *row) link() string { return r.typical().address }

// link returns the address of the winner's run, if there is a winner.
func (v verdict) link() string {
	if v.winner() != v.row.label() {
		return ""
	}
	return v.row.link()
}

// links leads to each of a row's runs, by its number.
func (r *row) links() (links []page.Link) {
	for i, result := range r.Results {
		links = append(links, page.Link{Text: strconv.Itoa(i + 1), Title: truncate(result.Dir, messageLength), Address: result.address})
	}
	return links
}
