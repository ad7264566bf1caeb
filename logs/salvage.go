package logs

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Remains is what it takes to clear up after a run whose directory is damaged.
type Remains struct {
	// Meta has every node that can still be read of.
	Meta Meta
	// Unended are the attempts that have a folder for their output, and no end in
	// what can be read of the journal.
	Unended []scheduler.AttemptID
	// States are those of the nodes that are not awake.
	States States

	journal *os.File
}

// Salvage holds a directory that [Resume] refuses, until [Remains.Close]. It reads
// past all damage, and writes nothing.
func Salvage(dir string) (*Remains, error) {
	meta, err := Identity(dir)
	if err != nil {
		return nil, err
	}
	r, nodes, ended := &Remains{Meta: meta, States: States{}}, newRoster(meta.Nodes), map[scheduler.AttemptID]bool{}
	if r.journal, err = os.Open(filepath.Join(dir, journalFile)); err == nil {
		if err := lock(r.journal); err != nil {
			r.Close()
			return nil, err
		}
		skim(r.journal, func(record *scheduler.Record) {
			if r.States.Note(record); !nodes.note(record) && record.Kind == scheduler.KindState && record.State.Final() {
				ended[record.AttemptID] = true
			}
		})
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	r.Meta.Nodes = nodes.nodes
	r.Unended = slices.DeleteFunc(attemptsOnDisk(dir), func(id scheduler.AttemptID) bool { return ended[id] })
	return r, nil
}

// Close lets go of the directory.
func (r *Remains) Close() { r.journal.Close() }

// skim visits each line of a journal that is a record.
func skim(journal io.Reader, visit func(*scheduler.Record)) {
	lines := bufio.NewScanner(journal)
	for lines.Buffer(nil, maxLine); lines.Scan(); {
		var record scheduler.Record
		if json.Unmarshal(lines.Bytes(), &record) == nil {
			visit(&record)
		}
	}
}

// attemptsOnDisk returns the attempts that have a folder for their output.
func attemptsOnDisk(dir string) (ids []scheduler.AttemptID) {
	entries, _ := os.ReadDir(filepath.Join(dir, outputDir)) // a run with no output has none
	for _, entry := range entries {
		var id scheduler.AttemptID
		if _, err := fmt.Sscanf(entry.Name()+"/", "%d.%d/", &id.Task, &id.Try); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}
