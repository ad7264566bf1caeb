package server

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	startFile   = "settings.json"
	startFormat = 1
)

// Start is what the operator asked for at one start of a server. The next start
// builds on it, and tells by it what is being asked anew.
type Start struct {
	Format int `json:"format"`
	// Settings are all that were in force, and File those of the latest run file alone.
	Settings json.RawMessage `json:"settings"`
	File     json.RawMessage `json:"file,omitempty"`
	// Flags are the names of those that were given, or nil if that is not known.
	Flags []string `json:"flags"`
	// Budgets has a digest of each budget's steps, since a schedule's file may be edited.
	Budgets map[string]string `json:"budgets"`
	// DryRun is set in the first start of a governor that changes nothing.
	DryRun bool `json:"-"`
	// Path is the file that all this was read from.
	Path string `json:"-"`
}

// FirstStart returns the settings that a run directory began with.
func FirstStart(dir string, governs bool) (Start, error) {
	meta, err := logs.Identity(dir)
	if err != nil {
		return Start{}, err
	}
	if !meta.LongLived {
		return Start{}, fmt.Errorf("%s is the directory of a run, not of a server; choose another with --out", dir)
	}
	if meta.Governs != governs {
		return Start{}, fmt.Errorf("'rheostat serve' and 'rheostat govern' cannot share %s; choose another directory with --out", dir)
	}
	first := Start{Settings: meta.Settings, DryRun: meta.DryRun, Path: filepath.Join(dir, "run.json")}
	first.Budgets = digestBudgets(first.changeable(), meta.Start)
	return first, nil
}

// Latest returns the latest start of the same server, or s if none has been saved.
func (s Start) Latest() (Start, error) {
	last := Start{Path: filepath.Join(filepath.Dir(s.Path), startFile)}
	data, err := os.ReadFile(last.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, err
	}
	if err := json.Unmarshal(data, &last); last.Format > startFormat {
		return s, fmt.Errorf("%s: %w", last.Path, errNewer)
	} else if err != nil || last.Settings == nil {
		return s, fmt.Errorf("%s is damaged; remove it, and give again whatever has changed since the server's first start", last.Path)
	}
	return last, nil
}

// Edited returns a start's settings with the edits that a run file has had since,
// and the keys of those. What the file has not changed may have come from a flag.
func (s Start) Edited(file json.RawMessage) (settings json.RawMessage, keys []string) {
	before := s.File
	if before == nil {
		before, _ = json.Marshal(configs.Default())
	}
	return merge(s.Settings, before, file, "", &keys), keys
}

// merge returns base with the values that differ between before and after.
func merge(base, before, after json.RawMessage, key string, changed *[]string) json.RawMessage {
	var merged, was, is map[string]json.RawMessage
	if json.Unmarshal(after, &is) != nil || json.Unmarshal(base, &merged) != nil || merged == nil {
		if bytes.Equal(before, after) || bytes.Equal(base, after) {
			return base
		}
		*changed = append(*changed, key[1:])
		return after
	}
	_ = json.Unmarshal(before, &was) // A section that is new has no earlier values.
	for _, name := range slices.Sorted(maps.Keys(is)) {
		if value := merge(merged[name], was[name], is[name], key+"."+name, changed); value != nil {
			merged[name] = value
		}
	}
	text, _ := json.Marshal(merged) // Its values have just been parsed.
	return text
}

// changeable returns the settings that 'rheostat set' can override.
func (s Start) changeable() configs.Run {
	var some struct {
		Policy    string
		Switching configs.Switching
		Capper    struct{ Name string }
		Budget    configs.Budget
	}
	_ = json.Unmarshal(s.Settings, &some) // Loading the settings reports what is wrong with them.
	return configs.Run{Policy: some.Policy, Switching: some.Switching, Capper: configs.Capper{Name: some.Capper.Name}, Budget: some.Budget}
}

func digestBudgets(settings configs.Run, start time.Time) map[string]string {
	digests := map[string]string{}
	budgets, _ := settings.Budgets(start.Local()) // A schedule that is gone has changed.
	for _, b := range budgets {
		digests[b.Name] = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%g", b.Steps)))
	}
	return digests
}

// keeps returns the changes made on request that still stand at this start: those to
// what it asks for just as the last one did. superseded is set if there were others.
func (s Start) keeps(changes engine.Change, last Start) (kept engine.Change, superseded bool) {
	sameFlag := func(name string) bool {
		return last.Flags == nil || slices.Contains(last.Flags, name) || !slices.Contains(s.Flags, name)
	}
	is, was := s.changeable(), last.changeable()
	if is.Policy == was.Policy && is.Switching == was.Switching && sameFlag("policy") {
		kept.Policy = changes.Policy
	}
	if is.Capper.Name == was.Capper.Name && sameFlag("capper") {
		kept.Capper = changes.Capper
	}
	kept.Budgets = maps.Clone(changes.Budgets)
	maps.DeleteFunc(kept.Budgets, func(name string, _ units.Watts) bool {
		return s.Budgets[name] != last.Budgets[name] || name == "" && !sameFlag("budget")
	})
	return kept, kept.Policy != changes.Policy || kept.Capper != changes.Capper || len(kept.Budgets) < len(changes.Budgets)
}

func (s Start) save(dir string) error {
	s.Format = startFormat
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(filepath.Join(dir, startFile), append(data, '\n'), 0o666)
}
