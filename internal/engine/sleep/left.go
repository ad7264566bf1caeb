package sleep

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rheostat-sched/rheostat/internal/httpapi/discovery"
	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

const leftFormat = 1

// Left is the note, among the user's files, that a run has put a node to sleep. A master
// forgets a node that is off, and a run's journal could be anywhere.
type Left struct {
	Format int    `json:"format"`
	Node   string `json:"node"`
	// Run is the run's id, and Dir its directory.
	Run string `json:"run"`
	Dir string `json:"dir"`
	// Path is the note's own.
	Path string `json:"-"`
}

func notePath(node string) (string, error) {
	home, err := discovery.Home()
	return filepath.Join(home, "asleep", node+".json"), err
}

func (l Left) write() error {
	l.Format = leftFormat
	text, _ := json.Marshal(l) // It has plain values.
	path, err := notePath(l.Node)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o700)
	}
	if err == nil {
		err = durable.WriteFile(path, append(text, '\n'), 0o644)
	}
	return err
}

func forget(node string) {
	if path, err := notePath(node); err == nil {
		_ = os.Remove(path) // There may be none.
	}
}

// FindLeft returns the nodes that this user's runs have put to sleep and not seen back.
func FindLeft() (found []Left, err error) {
	pattern, err := notePath("*")
	if err != nil {
		return nil, nil //nolint:nilerr // A user with no home has no notes.
	}
	entries, _ := os.ReadDir(filepath.Dir(pattern)) // No run may have slept yet.
	for _, entry := range entries {
		left := Left{Path: filepath.Join(filepath.Dir(pattern), entry.Name())}
		if filepath.Ext(left.Path) != ".json" {
			continue
		}
		text, unread := os.ReadFile(left.Path)
		if unread != nil || json.Unmarshal(text, &left) != nil || left.Format != leftFormat {
			err = fmt.Errorf("%s is damaged, or a newer Rheostat's; see that its node is on, and remove it", left.Path)
			continue
		}
		found = append(found, left)
	}
	return found, err
}
