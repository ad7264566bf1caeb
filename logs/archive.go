package logs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// A run that goes on for months has its logs in segments. Each that is sealed is a run
// directory in archiveDir, named by its number.
const (
	archiveDir = "archive"
	// openingFile is a checkpoint that stands for all that came before a segment. It is
	// written as sealingFile, which commits the sealing of the one before.
	openingFile = "opening.json"
	sealingFile = "sealing.json"
	// draftDir is that segment until then.
	draftDir = "archive/next"

	// A segment is at most largestSegment, and at most a share of the archive.
	largestSegment = 256 << 20
	segmentShare   = 8
)

// Seal follows a [Writer.Checkpoint] of the same records. If the logs have grown large, it
// moves them to the archive, and trims that to so many bytes. Trimming takes the oldest
// metrics first, then power, and the journals last.
func (w *Writer) Seal(records []scheduler.Record, now units.Seconds, keep int64) error {
	if w.journal.settled+w.power.settled+w.metrics.settled < min(keep/segmentShare, largestSegment) {
		return nil
	}
	if err := errors.Join(w.settle(), os.RemoveAll(w.path(draftDir))); err != nil {
		return err
	}
	if err := os.MkdirAll(w.path(draftDir), 0o777); err != nil {
		return err
	}
	for _, name := range []string{openingFile, journalFile, powerFile, metricsFile} {
		if err := os.Link(w.path(name), filepath.Join(w.path(draftDir), name)); err != nil && (name != openingFile || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	// The core has its budgets from the settings, but a report has only the journal.
	for _, name := range slices.Sorted(maps.Keys(w.budgets)) {
		records = append(records, w.budgets[name])
	}
	// Writing a file there makes the links durable too.
	err := w.replace(filepath.Join(draftDir, metaFile), asJSON(w.Meta()))
	if err == nil {
		err = w.replace(sealingFile, asJSON(checkpoint{Format: Format, From: now, LastPower: w.lastPower, Records: records}))
	}
	if w.sealing = exists(w.dir, sealingFile); err != nil {
		return w.outcome(err)
	}
	if err := w.flush(); err != nil {
		return err
	}
	return trim(w.dir, keep)
}

// finishSealing starts the next segment. It can be repeated from any point, since nothing
// is logged until it has succeeded.
func (w *Writer) finishSealing() error {
	if exists(w.dir, draftDir) {
		sealed, number := segments(w.dir), 1
		if len(sealed) > 0 {
			last, _ := strconv.Atoi(filepath.Base(sealed[len(sealed)-1]))
			number = last + 1
		}
		if err := os.Rename(w.path(draftDir), filepath.Join(w.dir, archiveDir, fmt.Sprintf("%08d", number))); err != nil {
			return err
		}
	}
	for s, file := range map[*stream][2]string{&w.journal: {journalFile, ""}, &w.power: {powerFile, w.meta.powerHeader() + "\n"}, &w.metrics: {metricsFile, metricsHeader + "\n"}} {
		if err := s.restart(w.path(file[0]), file[1]); err != nil {
			return err
		}
	}
	// With no checkpoint, a resume starts from the opening.
	if err := os.Remove(w.path(checkpointFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(w.path(sealingFile), w.path(openingFile)); err != nil {
		return err
	}
	w.sealing = false
	return w.replace(metaFile, asJSON(w.Meta())) // This makes all those names durable.
}

// restart replaces the stream's file with one that has only a header, and is locked before
// anyone can open it.
func (s *stream) restart(path, header string) error {
	file, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o666)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(header); err == nil {
		err = cmp.Or(lock(file), file.Sync())
	}
	if err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		file.Close()
		return err
	}
	s.file.Close()
	s.file, s.settled, s.written = file, int64(len(header)), 0
	return nil
}

// segments returns the directories of those that are sealed, oldest first.
func segments(dir string) (dirs []string) {
	entries, _ := os.ReadDir(filepath.Join(dir, archiveDir)) // Most runs have none.
	for _, entry := range entries {
		if _, err := strconv.Atoi(entry.Name()); err == nil {
			dirs = append(dirs, filepath.Join(dir, archiveDir, entry.Name()))
		}
	}
	return dirs
}

func trim(dir string, keep int64) error {
	sealed := segments(dir)
	size := func(path string) (bytes int64) {
		_ = filepath.Walk(path, func(_ string, info fs.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				bytes += info.Size()
			}
			return nil
		})
		return bytes
	}
	excess := size(filepath.Join(dir, archiveDir)) - keep
	for _, name := range []string{metricsFile, powerFile, "."} {
		for i := 0; i < len(sealed) && excess > 0; i++ {
			path := filepath.Join(sealed[i], name)
			excess -= size(path)
			if err := os.RemoveAll(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// readOpening returns what came before a directory's logs, which is nothing in most runs.
func readOpening(dir string) (opening checkpoint, err error) {
	if err = readVersioned(filepath.Join(dir, openingFile), &opening, "restore it from a copy"); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return opening, err
}
