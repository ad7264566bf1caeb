package experiment

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/study/report"
)

// cell is one combination of settings.
type cell struct {
	Cell
	// dir holds its runs. Its name depends on all that decides their results, so
	// a run is never reused for other settings or inputs.
	dir string
	// profiles is what each of its runs starts from, or nil.
	profiles []byte
	// outcomes has one for each repeat, written only by that repeat's trial.
	outcomes []outcome
}

type outcome struct {
	result *report.Result
	err    error
}

func cellsOf(plan Plan, dir string, m *manifest) []*cell {
	cells, inputs := make([]*cell, len(plan.Cells)), digests{}
	for i, planned := range plan.Cells {
		c := &cell{Cell: planned, profiles: m.Profiles[planned.Run.Profiles], outcomes: make([]outcome, plan.Repeats)}
		if c.exact() {
			c.outcomes = c.outcomes[:1]
		}
		c.dir = filepath.Join(dir, runsDir, c.slug()+"-"+c.fingerprint(m.Cells[i].Settings, inputs))
		cells[i] = c
	}
	return cells
}

func (c *cell) name() string { return cmp.Or(strings.Join(c.Values, " / "), c.Label) }

func (c *cell) simulated() bool { return platforms.TraitsOf(c.Run.Master).Simulated }

// exact reports whether the cell's repeats cannot differ. Without variation, the seed
// decides only how frameworks compete and how faults turn out.
func (c *cell) exact() bool {
	if len(c.outcomes) == 1 || !c.simulated() || c.Run.Variation.On() || c.Run.Window.Length > 0 {
		return false
	} else if c.Run.Cluster == "" {
		return true
	}
	cluster, err := configs.ReadCluster(c.Run.Cluster)
	return err == nil && len(cluster.Neighbours)+len(cluster.Roles)+len(cluster.Faults) == 0
}

var unsafeInPaths = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[^A-Za-z0-9-]+`) })

// slug is the cell's name as far as it is safe in a path.
func (c *cell) slug() string {
	slug := unsafeInPaths().ReplaceAllString(c.name(), "_")
	return slug[:min(len(slug), 60)]
}

// fingerprint identifies the cell's stored settings and the content of the files
// that they name. A simulation's also depends on the program, so that a policy that
// is being written is never judged by the runs of its last version. Runs on
// hardware cost too much to repeat for an upgrade.
func (c *cell) fingerprint(settings []byte, inputs digests) string {
	replace := func(value, with string) {
		from, _ := json.Marshal(value) // Any string can be written.
		to, _ := json.Marshal(with)
		settings = bytes.ReplaceAll(settings, from, to)
	}
	run := &c.Run
	replace(run.Profiles, "")
	for _, path := range []string{run.Workload, run.Cluster, run.Switching.File, run.PCP.Config, run.Budget.Limit, run.Grid.Carbon, run.Grid.Price, run.Grid.Forecast} {
		replace(path, inputs.of(path))
	}
	for _, group := range run.Budget.Groups {
		replace(group.Limit, inputs.of(group.Limit))
	}
	program := ""
	if c.simulated() {
		program, _ = os.Executable()
	}
	return fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendf(settings, "%q %q %q", c.Label, c.profiles, inputs.of(program))))
}

// digests remembers the hashes of files.
type digests map[string]string

// of returns the hash of a file, or of the journal of a run directory. What
// cannot be read, such as "12kW", stands for itself.
func (d digests) of(path string) string {
	if _, known := d[path]; !known && path != "" {
		d[path] = cmp.Or(digest(path), digest(filepath.Join(path, "events.jsonl")), path)
	}
	return d[path]
}

func digest(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
