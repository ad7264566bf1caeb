package server

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	storeFile   = "jobs.db"
	storeFormat = 1
	// keptTasks bounds a governor's store. Its journal has the jobs before those.
	keptTasks = 1_000_000
)

// The store's buckets: jobs by their first task, that key by a job's id, and the
// one state.
var jobsBucket, idsBucket, stateBucket = []byte("jobs"), []byte("ids"), []byte("state")

// state is all that a restart reads, besides the open jobs.
type state struct {
	Format int `json:"format"`
	// Next is the first task that no known job has.
	Next scheduler.TaskID `json:"next"`
	// Open has the first task of each job that is not done.
	Open []scheduler.TaskID `json:"open"`
	// Ended counts the others by how they ended.
	Ended map[string]int `json:"ended"`
	// Users has the totals of others' jobs.
	Users map[string]client.User `json:"users,omitempty"`
	// Changes is the sum of all changes of settings.
	Changes engine.Change `json:"changes"`
}

var (
	errDamaged = errors.New("is damaged")
	errNewer   = errors.New("its format is from a newer Rheostat; upgrade to read it")
)

// store keeps jobs on disk as of the last checkpoint. The journal has the rest.
type store struct {
	path string
	db   *bolt.DB
	// broken is the damage that made bbolt panic, which may leave its locks held.
	broken error
}

func openStore(path string) (*store, state, error) {
	s := &store{path: path}
	found := state{Format: storeFormat, Ended: map[string]int{}, Users: map[string]client.User{}, Changes: engine.Change{Budgets: map[string]units.Watts{}}}
	err := s.guard(func() (err error) {
		s.db, err = bolt.Open(path, 0o666, &bolt.Options{Timeout: 5 * time.Second})
		return err
	})
	if err == nil {
		err = s.update(func(tx *bolt.Tx) error {
			if info, err := os.Stat(path); err == nil && info.Size() < tx.Size() {
				return errors.New("it was cut short")
			}
			for _, name := range [][]byte{jobsBucket, idsBucket, stateBucket} {
				if _, err := tx.CreateBucketIfNotExists(name); err != nil {
					return err
				}
			}
			data := tx.Bucket(stateBucket).Get(stateBucket)
			if data == nil {
				return nil
			}
			err := json.Unmarshal(data, &found)
			if found.Format > storeFormat {
				return errNewer
			}
			return err
		})
	}
	if err != nil {
		s.close()
	}
	return s, found, err
}

// guard uses the database, and marks as [errDamaged] whatever is the fault of its
// content. bbolt trusts the file that it maps, and panics or faults on a bad page.
func (s *store) guard(use func() error) (err error) {
	if s.broken != nil {
		return s.broken
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			s.broken = fmt.Errorf("%s %w: part of it is missing or overwritten", s.path, errDamaged)
			err = s.broken
		}
	}()
	switch err = use(); {
	case err == nil:
		return nil
	case errors.Is(err, berrors.ErrTimeout):
		return fmt.Errorf("%s is locked by another program; stop that", s.path)
	case errors.Is(err, errNewer), errors.As(err, new(syscall.Errno)):
		return fmt.Errorf("%s: %w", s.path, err)
	}
	return fmt.Errorf("%s %w: %w", s.path, errDamaged, err)
}

func (s *store) view(read func(*bolt.Tx) error) error {
	return s.guard(func() error { return s.db.View(read) })
}

func (s *store) update(write func(*bolt.Tx) error) error {
	var unwritten error // A commit that fails, as on a full disk, is no damage.
	err := s.guard(func() (err error) {
		unwritten = s.db.Update(func(tx *bolt.Tx) error {
			err = write(tx)
			return err
		})
		return err
	})
	if err == nil && unwritten != nil {
		return fmt.Errorf("%s: %w", s.path, unwritten)
	}
	return err
}

func (s *store) close() {
	if s.db != nil && s.broken == nil {
		_ = s.db.Close() // Every write has been synced.
	}
}

// withRemedy is for damage that shows only while the server runs.
func withRemedy(err error) error {
	if errors.Is(err, errDamaged) {
		return fmt.Errorf("%w; remove it and restart the server, which makes it again from the journal", err)
	}
	return err
}

func keyOf(id scheduler.TaskID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// save writes the state and some jobs, all or none.
func (s *store) save(now state, jobs []*job) error {
	return s.update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(jobsBucket)
		bucket.FillPercent = 0.9 // keys mostly rise
		for _, j := range jobs {
			key := keyOf(j.first())
			if err := errors.Join(put(bucket, key, j), tx.Bucket(idsBucket).Put([]byte(j.ID), key)); err != nil {
				return err
			}
		}
		if now.Next > keptTasks {
			if err := forgetOld(tx, now.Next-keptTasks); err != nil {
				return err
			}
		}
		return put(tx.Bucket(stateBucket), stateBucket, now)
	})
}

// forgetOld deletes the jobs of others that are done and come before some task.
func forgetOld(tx *bolt.Tx, before scheduler.TaskID) error {
	jobs, ids := tx.Bucket(jobsBucket), tx.Bucket(idsBucket)
	cursor := jobs.Cursor()
	for _, data := cursor.First(); data != nil; {
		j, err := parseJob(data)
		if err != nil || j.User == "" || j.first() >= before {
			return err
		}
		key := keyOf(j.first())
		if j.left() == 0 {
			if err = jobs.Delete(key); err == nil && bytes.Equal(ids.Get([]byte(j.ID)), key) {
				err = ids.Delete([]byte(j.ID))
			}
		}
		if err != nil {
			return err
		}
		_, data = cursor.Seek(keyOf(j.End))
	}
	return nil
}

func put[T *job | state](bucket *bolt.Bucket, key []byte, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, data)
}

func parseJob(data []byte) (*job, error) {
	j := new(job)
	if err := json.Unmarshal(data, j); err != nil {
		return nil, err
	}
	if len(j.Rows) == 0 || j.Tasks == nil {
		return nil, errors.New("a job has lost its tasks")
	}
	return j, nil
}

// named returns the job with an id, or nil.
func (s *store) named(id string) (j *job, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		if key := tx.Bucket(idsBucket).Get([]byte(id)); key != nil {
			j, err = parseJob(tx.Bucket(jobsBucket).Get(key))
		}
		return err
	})
	return j, err
}

// back shows visit the jobs that start at or before a task, the newest first, for
// as long as it returns true.
func (s *store) back(from scheduler.TaskID, visit func(*job) bool) error {
	return s.view(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(jobsBucket).Cursor()
		start := cursor.Prev
		if later, _ := cursor.Seek(keyOf(from + 1)); later == nil {
			start = cursor.Last
		}
		for _, data := start(); data != nil; _, data = cursor.Prev() {
			if j, err := parseJob(data); err != nil || !visit(j) {
				return err
			}
		}
		return nil
	})
}

// owner returns the job that has a task, or nil.
func (s *store) owner(id scheduler.TaskID) (found *job, err error) {
	err = s.back(id, func(j *job) bool {
		if j.has(id) {
			found = j
		}
		return false
	})
	return found, err
}
