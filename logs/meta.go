package logs

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Format is the version of the run directory that this package writes, and the
// newest that it reads.
const Format = 1

// Meta is run.json: what a run is, as opposed to what happened in it.
type Meta struct {
	// Format is filled in by [Create].
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Start is the zero of the run's clock, in UTC.
	Start time.Time `json:"start"`
	// TraceStart is the date that zero stands for in a simulation of a dated trace.
	TraceStart time.Time `json:"trace_start,omitzero"`
	// Notes say what of the workload was left out, ignored or assumed.
	Notes []string `json:"notes,omitempty"`
	// Version is that of the program that began the run.
	Version string `json:"version"`
	// Master is the kind of cluster: "local", "mesos" or "sim". It is "elektron"
	// for a run read from that program's logs.
	Master string `json:"master"`
	// Policy and Capper are those that the run began with.
	Policy       string `json:"policy"`
	Capper       string `json:"capper"`
	Seed         int64  `json:"seed"`
	WorkloadHash string `json:"workload_hash"`
	// InputsHash stands for the content of the run's other files, such as schedules.
	InputsHash string `json:"inputs_hash,omitempty"`
	// LongLived marks a server's run, whose [Writer] keeps nothing in memory for
	// finished tasks and whose [Resume] starts from the last checkpoint.
	LongLived bool `json:"long_lived,omitempty"`
	// Sleeps marks a run that began with sleep turned on. Its power.csv has a state column.
	Sleeps bool `json:"sleeps,omitempty"`
	// Governs marks such a run whose jobs are all others'.
	Governs bool `json:"governs,omitempty"`
	// DryRun marks a governor that sets none of the caps, and closes none of the nodes, that
	// its journal tells of.
	DryRun bool `json:"dry_run,omitempty"`
	// Settings are the resolved settings, less secrets.
	Settings json.RawMessage `json:"settings,omitempty"`
	// ResumedWith are the settings of the last resume that changed any.
	ResumedWith json.RawMessage `json:"resumed_with,omitempty"`
	// Nodes are in the order in which they joined. The [Writer] keeps them up to
	// date from the journal's node and meter records.
	Nodes []Node `json:"nodes"`
}

// Node is one of a run's nodes, as it was last described.
type Node struct {
	scheduler.NodeInfo
	// Meter is nil for a node whose power could never be read.
	Meter *scheduler.Meter `json:"meter,omitempty"`
}

// Simulated reports whether the run took place in the simulator.
func (m *Meta) Simulated() bool { return m.Master == "sim" }

// LatestSettings returns the settings that the run last went on with.
func (m *Meta) LatestSettings() json.RawMessage {
	if m.ResumedWith != nil {
		return m.ResumedWith
	}
	return m.Settings
}

// ReadMeta reads a directory's run.json alone.
func ReadMeta(dir string) (Meta, error) {
	meta, err := readMeta(dir, metaFile)
	if !errors.Is(err, fs.ErrNotExist) {
		return meta, err
	}
	journal, err := os.Open(filepath.Join(dir, journalFile))
	if err != nil {
		return meta, fmt.Errorf("%s is not a run directory; name the directory that a run printed at its end, which holds %s: %w", dir, metaFile, fs.ErrNotExist)
	}
	defer journal.Close()
	begun := exists(dir, spareMetaFile)
	skim(journal, func(r *scheduler.Record) { begun = begun || r.Kind == scheduler.KindLaunch })
	if begun {
		return meta, fmt.Errorf("%s is missing; %s", filepath.Join(dir, metaFile), metaRemedy(dir))
	}
	return meta, fmt.Errorf("%s has no %s: the run ended while it was being set up, and nothing was launched; remove the directory and start the run again", dir, metaFile)
}

var validID = regexp.MustCompile(`^[A-Za-z0-9-]+$`)

func readMeta(dir, name string) (meta Meta, err error) {
	path := filepath.Join(dir, name)
	switch err = readVersioned(path, &meta, metaRemedy(dir)); {
	case err != nil:
	case !validID.MatchString(meta.ID):
		err = damagedMeta(dir, fmt.Sprintf("its id is %.60q", meta.ID))
	case meta.Start.IsZero():
		err = damagedMeta(dir, "it has no start")
	case meta.Master == "":
		err = damagedMeta(dir, "it has no master")
	}
	return meta, err
}

// readIdentity is [ReadMeta] for a scheduler, which finds what the run holds by its
// id and its settings.
func readIdentity(dir string) (Meta, error) {
	meta, err := ReadMeta(dir)
	switch spare, spareErr := readMeta(dir, spareMetaFile); {
	case err != nil:
	case len(meta.Settings) <= len("null"):
		err = damagedMeta(dir, "it has no settings")
	case spareErr == nil && spare.ID != meta.ID:
		err = damagedMeta(dir, fmt.Sprintf("its id is %s, and the run began as %s", meta.ID, spare.ID))
	}
	return meta, err
}

// Identity returns a directory's run.json or, if that is damaged, the copy that was
// made when the run began.
func Identity(dir string) (Meta, error) {
	meta, err := readIdentity(dir)
	if spare, spareErr := readMeta(dir, spareMetaFile); err != nil && spareErr == nil && !errors.Is(err, errNewer) {
		return spare, nil
	}
	return meta, err
}

func damagedMeta(dir, how string) error {
	return fmt.Errorf("%s is damaged (%s); %s", filepath.Join(dir, metaFile), how, metaRemedy(dir))
}

func metaRemedy(dir string) string {
	if spare, _ := os.ReadFile(filepath.Join(dir, spareMetaFile)); json.Valid(spare) {
		return "copy " + filepath.Join(dir, spareMetaFile) + " over it"
	}
	return "restore it from a copy. Without it, 'rheostat unreserve RUN_ID --kill' and 'rheostat agent restore --force' give back what the run holds"
}

var errNewer = errors.New("upgrade rheostat")

// readVersioned reads a JSON file, once its format is known to be one of ours.
func readVersioned[T any](path string, into *T, remedy string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var head struct{ Format int }
	if err = json.Unmarshal(text, &head); err == nil {
		switch {
		case head.Format > Format:
			return fmt.Errorf("%s has format %d, and this program reads up to %d; %w", path, head.Format, Format, errNewer)
		case head.Format < 1:
			err = errors.New("it has no format number")
		default:
			err = json.Unmarshal(text, into)
		}
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w); %s", path, err, remedy)
	}
	return nil
}

// roster keeps a run's nodes up to date from its records.
type roster struct {
	nodes []Node
	index map[string]int
}

func newRoster(nodes []Node) *roster {
	r := &roster{nodes: []Node{}, index: map[string]int{}}
	for _, node := range nodes {
		*r.node(node.Name) = node
	}
	return r
}

// node finds a node, or adds it. The pointer is good until the next call.
func (r *roster) node(name string) *Node {
	i, known := r.index[name]
	if !known {
		i = len(r.nodes)
		r.index[name] = i
		r.nodes = append(r.nodes, Node{NodeInfo: scheduler.NodeInfo{Name: name, Host: name}})
	}
	return &r.nodes[i]
}

// note reports whether the record describes a node.
func (r *roster) note(record *scheduler.Record) bool {
	switch {
	case record.Kind == scheduler.KindNode && record.Info != nil:
		r.node(record.Info.Name).NodeInfo = *record.Info
	case record.Kind == scheduler.KindMeter && record.Meter != nil:
		meter := *record.Meter
		r.node(record.Node).Meter = &meter
	default:
		return false
	}
	return true
}
