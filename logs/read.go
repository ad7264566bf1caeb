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

	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// maxLine is the longest journal line that is read.
const maxLine = 64 << 20

// Follower is told what a run logs, live by [Writer.Follow] or afterwards by
// [Replay]. Both make the same calls of each method in the same order, but
// interleave the methods differently. It must not block, or keep the *Record.
type Follower interface {
	Record(*scheduler.Record)
	Power(node string, row Row)
	Detail(node string, detail Detail)
}

// Open reads a run from run.json, the journal and power.csv. It changes
// nothing, and also reads a run that crashed or is still going on. Of a governor's it
// reads the latest segment.
func Open(dir string) (*Run, error) {
	meta, err := ReadMeta(dir)
	if err != nil {
		return nil, err
	}
	if meta.Governs {
		opening, err := readOpening(dir)
		if err != nil {
			return nil, err
		}
		return OpenWindow(dir, Window{opening.From, units.Never})
	}
	model := newBuilder(meta.Nodes)
	if err := readRun(dir, model.add, model.addPower); err != nil {
		return nil, err
	}
	if len(model.run.Submissions) == 0 && meta.WorkloadHash != "" && !meta.LongLived {
		return nil, fmt.Errorf("%s has been cut short: it ends inside the run's workload; restore it from a copy", filepath.Join(dir, journalFile))
	}
	return model.finish(dir, meta), nil
}

// Replay tells f all that a run logged: its journal, then its power rows, then
// their details.
func Replay(dir string, f Follower) error {
	err := readRun(dir, func(record *scheduler.Record) error {
		f.Record(record)
		return nil
	}, f.Power)
	if err != nil {
		return err
	}
	return ReadDetails(dir, f.Detail)
}

// ReadDetails visits every row of a run's metrics.csv, and reads nothing else.
func ReadDetails(dir string, visit func(node string, detail Detail)) error {
	file, err := os.Open(filepath.Join(dir, metricsFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	return readDetails(file, visit)
}

// ReadJournal visits every record of a run's journal that is kept, and reads nothing else.
// If the oldest are not, a snapshot stands for them.
func ReadJournal(dir string, visit func(*scheduler.Record) error) error {
	dirs := append(segments(dir), dir)
	opening, err := readOpening(dirs[0])
	for i := 0; i < len(opening.Records) && err == nil; i++ {
		err = visit(&opening.Records[i])
	}
	for i := 0; i < len(dirs) && err == nil; i++ {
		err = readJournalIn(dirs[i], visit)
	}
	return err
}

func readJournalIn(dir string, visit func(*scheduler.Record) error) error {
	journal, err := os.Open(filepath.Join(dir, journalFile))
	if err != nil {
		return err
	}
	defer journal.Close()
	_, err = readJournal(journal, 0, visit)
	return err
}

func readRun(dir string, record func(*scheduler.Record) error, row func(string, Row)) error {
	journal, err := os.Open(filepath.Join(dir, journalFile))
	if err != nil {
		return err
	}
	defer journal.Close()
	power, err := os.Open(filepath.Join(dir, powerFile))
	if err != nil {
		return err
	}
	defer power.Close()
	if Finished(dir) {
		if err := errors.Join(checkWhole(journal), checkWhole(power)); err != nil {
			return err
		}
	}
	if _, err := readJournal(journal, 0, record); err != nil {
		return err
	}
	_, err = readPower(power, 0, row)
	return err
}

// checkWhole refuses a torn last line, which no finished run leaves.
func checkWhole(file *os.File) error {
	end, err := wholeLines(file)
	if err != nil {
		return err
	}
	// One byte may be the rest of a line break in UTF-16.
	if n, _ := file.ReadAt(make([]byte, 2), end); n > 1 {
		return fmt.Errorf("%s does not end with a line break, so it was cut short or edited after the run; end its last line, or restore it from a copy", file.Name())
	}
	return nil
}

// linesFrom returns the whole lines of a file from an offset, and where they end.
func linesFrom(file *os.File, offset int64) (io.Reader, int64, error) {
	end, err := wholeLines(file)
	if err == nil && (offset < 0 || offset > end) {
		err = fmt.Errorf("%s is shorter than %s says; restore it from a copy", file.Name(), checkpointFile)
	}
	return io.NewSectionReader(file, offset, end-offset), end, err
}

// damaged is the error for a line of a file that was read from an offset.
func damaged(file *os.File, offset int64, line int, err error) error {
	place := fmt.Sprintf("line %d", line)
	if offset > 0 {
		place += fmt.Sprintf(" after byte %d", offset)
	}
	return fmt.Errorf("%s, %s: %w; mend that line, or restore the file from a copy", file.Name(), place, err)
}

// readJournal visits the records from an offset on, and returns where the last
// one ends. The records of a submission count only once its last one is there.
func readJournal(file *os.File, offset int64, visit func(*scheduler.Record) error) (int64, error) {
	text, _, err := linesFrom(file, offset)
	if err != nil {
		return 0, err
	}
	read, end := offset, offset
	lines := bufio.NewScanner(text)
	lines.Buffer(make([]byte, batchBytes), maxLine)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		read += int64(n)
		return n, line, err
	})
	var held []scheduler.Record
	line := 1
	for ; lines.Scan(); line++ {
		held = append(held, scheduler.Record{})
		record := &held[len(held)-1]
		if err := json.Unmarshal(lines.Bytes(), record); err != nil {
			return 0, damaged(file, offset, line, err)
		}
		if record.More {
			continue
		}
		for i := range held {
			if err := visit(&held[i]); err != nil {
				return 0, damaged(file, offset, line-(len(held)-1-i), err)
			}
		}
		held, end = held[:0], read
	}
	if err := lines.Err(); err != nil {
		return 0, damaged(file, offset, line, err)
	}
	return end, nil
}
