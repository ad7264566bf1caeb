package server

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/workload"
)

func write(t *testing.T, dir, name string, data []byte) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAStoreOfTheLastReleaseOpens(t *testing.T) {
	packed, _ := os.ReadFile("testdata/jobs-88d8fe5.db.gz")
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, _ := io.ReadAll(reader)
	dir := t.TempDir()
	write(t, dir, storeFile, data)
	x := indexOf(t, dir, nil)
	for id, want := range map[string]client.State{"good": client.Finished, "bad": client.Failed, "later": client.Waiting} {
		if j, err := x.named(id); j == nil || j.standing().State != want || id == "good" && j.Tasks[1].Joules == nil {
			t.Errorf("job %s is %+v, %v; want it %s", id, j, err, want)
		}
	}
	// Submitting it again must not be a conflict.
	good := []workload.Task{{Name: "good", Cmd: "true", CPU: 1, RAM: 16, Watts: 5, Inst: 1, Job: "good"}}
	if j, _ := x.named("good"); j != nil && j.Digest != workload.Hash(good, nil)[:digestLength] {
		t.Errorf("a job's digest is not the %s that the release made of it", j.Digest)
	}
	if x.Changes.Policy != "spread" || x.Changes.Budgets[""] != 500 || len(x.open()) != 1 {
		t.Errorf("the state is %+v", x.state)
	}
}

// savedStory returns a store that has the whole story, its journal, and how a
// checkpoint after it begins.
func savedStory(t *testing.T) (db, journal []byte, checkpoint []scheduler.Record) {
	dir := t.TempDir()
	x := indexOf(t, dir, story())
	if err := x.save(); err != nil {
		t.Fatal(err)
	}
	x.close()
	db, _ = os.ReadFile(filepath.Join(dir, storeFile))
	for _, r := range story() {
		line, _ := json.Marshal(r)
		journal = append(append(journal, line...), '\n')
	}
	return db, journal, []scheduler.Record{{Kind: scheduler.KindTotals, AttemptID: scheduler.AttemptID{Task: x.Next}}}
}

func TestADamagedStoreIsMadeAgain(t *testing.T) {
	db, journal, checkpoint := savedStory(t)
	want, page := contents(t, indexOf(t, t.TempDir(), story())), os.Getpagesize()
	var damaged [][]byte
	for at := 0; at < len(db); at += page {
		damaged = append(damaged, db[:at], db[:at+100], slices.Concat(db[:at], make([]byte, page), db[at+page:]))
	}
	rebuilt := 0
	for i, data := range damaged {
		dir := t.TempDir()
		write(t, dir, storeFile, data)
		write(t, dir, "events.jsonl", journal)
		x, err := openIndex(dir, time.Unix(0, 0).UTC(), checkpoint, func(string) { rebuilt++ })
		if err != nil {
			t.Fatalf("damage %d: %v", i, err)
		}
		if got := contents(t, x); got != want {
			t.Errorf("damage %d:\n got %s\nwant %s", i, got, want)
		}
		x.close()
	}
	if rebuilt < len(damaged)/2 {
		t.Errorf("only %d of %d stores were said to be damaged", rebuilt, len(damaged))
	}
}

func TestAStoreIsKeptIfTheJournalCannotReplaceIt(t *testing.T) {
	db, journal, checkpoint := savedStory(t)
	dir, cut := t.TempDir(), db[:2*os.Getpagesize()]
	write(t, dir, storeFile, cut)
	write(t, dir, "events.jsonl", append([]byte("{\n"), journal...))
	_, err := openIndex(dir, time.Time{}, checkpoint, func(string) {})
	if left, _ := os.ReadFile(filepath.Join(dir, storeFile)); err == nil || !strings.Contains(err.Error(), "events.jsonl") || !bytes.Equal(left, cut) {
		t.Errorf("got %v, and %d of the store's %d bytes", err, len(left), len(cut))
	}
}

func TestDamageWhileServingIsAnErrorWithARemedy(t *testing.T) {
	dir := t.TempDir()
	x := indexOf(t, dir, story())
	if err := errors.Join(x.save(), os.Truncate(filepath.Join(dir, storeFile), int64(2*os.Getpagesize()))); err != nil {
		t.Fatal(err)
	}
	_, err := x.named("one")
	for _, err := range []error{err, x.save()} {
		if err = withRemedy(err); err == nil || !strings.Contains(err.Error(), "remove it and restart") {
			t.Errorf("got %v", err)
		}
	}
}
