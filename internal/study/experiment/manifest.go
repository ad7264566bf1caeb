package experiment

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/runfile"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/units"
)

// The parts of an experiment's directory.
const (
	manifestFile = "experiment.json"
	runsDir      = "runs"
)

// manifestFormat 1 had no BaselineKeys and no InputKeys.
const manifestFormat = 2

// manifest is the experiment as it was last started.
type manifest struct {
	Format       int           `json:"format"`
	Keys         []string      `json:"keys"`
	InputKeys    []string      `json:"input_keys,omitempty"`
	Cells        []storedCell  `json:"cells"`
	Baseline     int           `json:"baseline"`
	BaselineKeys []string      `json:"baseline_keys"`
	Repeats      int           `json:"repeats"`
	Warmup       int           `json:"warmup"`
	Settle       units.Seconds `json:"settle_s"`
	// Profiles has each file of learned profiles as it was when the experiment
	// first used it, or nil where there was none yet.
	Profiles map[string][]byte `json:"profiles"`
}

type storedCell struct {
	Label  string   `json:"label"`
	Values []string `json:"values"`
	// Settings stay as they were first written for as long as they mean the same.
	// The cell's directory is named for them, and must outlast a release's new keys.
	Settings json.RawMessage `json:"settings"`
}

// In reports whether a directory is an experiment's.
func In(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, manifestFile))
	return err == nil
}

// Load returns the experiment that was last started in a directory.
func Load(dir string) (Plan, error) {
	m, err := readManifest(dir)
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{Keys: m.Keys, InputKeys: m.InputKeys, Baseline: m.Baseline, BaselineKeys: m.BaselineKeys, Repeats: m.Repeats, Warmup: m.Warmup, Settle: m.Settle}
	for _, c := range m.Cells {
		run, err := runfile.Reload(filepath.Join(dir, manifestFile), c.Settings, nil)
		if err != nil {
			return Plan{}, err
		}
		plan.Cells = append(plan.Cells, Cell{Label: c.Label, Values: c.Values, Run: run})
	}
	if slices.Contains(Baselines(plan), -1) {
		return Plan{}, damaged(dir)
	}
	return plan, nil
}

func readManifest(dir string) (manifest, error) {
	var m manifest
	path := filepath.Join(dir, manifestFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return m, fmt.Errorf("%s is not an experiment's directory: %w", dir, err)
	}
	err = json.Unmarshal(text, &m)
	if m.Format > manifestFormat {
		return m, fmt.Errorf("%s has format %d, and this Rheostat reads up to %d; upgrade it", path, m.Format, manifestFormat)
	}
	if err != nil || !m.sound() {
		return m, damaged(dir)
	}
	if m.Format == 1 {
		// Its baseline must have named each key for which it does not have the first value.
		m.BaselineKeys = (&Plan{Keys: m.Keys}).defaultKeys()
		for i, key := range m.Keys {
			if m.Cells[m.Baseline].Values[i] != m.Cells[0].Values[i] {
				m.BaselineKeys = append(m.BaselineKeys, key)
			}
		}
	}
	return m, nil
}

func damaged(dir string) error {
	return fmt.Errorf("%s is damaged; restore it from a copy, or name a new directory with --out", filepath.Join(dir, manifestFile))
}

func (m *manifest) sound() bool {
	return m.Repeats > 0 && m.Repeats <= maxRuns/max(len(m.Cells), 1) && m.Baseline >= 0 && m.Baseline < len(m.Cells) &&
		!slices.ContainsFunc(m.Cells, func(c storedCell) bool { return len(c.Values) != len(m.Keys) })
}

// maxRuns is the most runs that an experiment may have.
const maxRuns = 100_000

// prepare takes a directory for an experiment, and records the plan in it. It
// returns that record, and the lock on the directory.
func prepare(dir string, plan Plan) (*manifest, io.Closer, error) {
	if runs := len(plan.Cells) * plan.Repeats; runs > maxRuns {
		return nil, nil, fault.Inputf("the experiment has %d runs, and the limit is %d; vary or repeat less", runs, maxRuns)
	}
	locked, err := lock(dir)
	if err != nil {
		return nil, nil, fault.Input(err)
	}
	m, err := earlier(locked)
	if err == nil {
		err = m.record(dir, plan)
	}
	if err != nil {
		locked.Close()
		return nil, nil, fault.Input(err)
	}
	return &m, locked, nil
}

// lock holds a directory until it is closed or the process ends.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	held, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	// NFS cannot lock a directory. The runs' own locks still guard their files there.
	if err := syscall.Flock(int(held.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		held.Close()
		return nil, fmt.Errorf("another experiment is running in %s; stop it, or name a new directory with --out", dir)
	}
	return held, nil
}

// earlier returns the manifest in a directory, or a blank one if that is empty.
func earlier(dir *os.File) (manifest, error) {
	names, err := dir.Readdirnames(2)
	if len(names) == 0 || slices.Equal(names, []string{durable.Draft(manifestFile)}) {
		return manifest{}, nil
	} else if err == nil && !In(dir.Name()) {
		return manifest{}, fmt.Errorf("%s is neither empty nor an experiment's; name a new directory with --out", dir.Name())
	}
	return readManifest(dir.Name())
}

// record replaces the plan in the manifest, and writes it.
func (m *manifest) record(dir string, plan Plan) error {
	known, written := m.Profiles, map[string]json.RawMessage{}
	for _, c := range m.Cells {
		written[c.Label] = c.Settings
	}
	*m = manifest{manifestFormat, plan.Keys, plan.InputKeys, nil, plan.Baseline, plan.BaselineKeys, plan.Repeats, plan.Warmup, plan.Settle, map[string][]byte{}}
	maps.Copy(m.Profiles, known)
	for _, c := range plan.Cells {
		settings, err := json.Marshal(c.Run)
		if _, ok := m.Profiles[c.Run.Profiles]; err == nil && !ok && c.Run.Profiles != "" {
			m.Profiles[c.Run.Profiles], err = os.ReadFile(c.Run.Profiles)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if means(written[c.Label], c.Run) {
			settings = written[c.Label]
		}
		m.Cells = append(m.Cells, storedCell{c.Label, c.Values, settings})
	}
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, manifestFile), text, 0o666)
}

// means reports whether stored settings lead to the same runs as the given ones.
func means(stored []byte, run configs.Run) bool {
	old, err := runfile.Reload(manifestFile, stored, nil)
	if run.Capper.Hi+run.Capper.Lo == "" {
		old = old.WithoutFormerDefaults()
	}
	a, _ := json.Marshal(old) // They are plain values.
	b, _ := json.Marshal(run)
	return err == nil && bytes.Equal(a, b)
}
