package server

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/scheduler"
)

const (
	storeFile   = "jobs.db"
	storeFormat = 1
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
	// Changes is the sum of all changes of settings.
	Changes engine.Change `json:"changes"`
}

// store keeps jobs on disk as of the last checkpoint. The journal has the rest.
type store struct{ db *bolt.DB }

func openStore(dir string) (store, state, error) {
	path, found := filepath.Join(dir, storeFile), state{Format: storeFormat, Ended: map[string]int{}}
	db, err := bolt.Open(path, 0o666, &bolt.Options{Timeout: 5 * time.Second})
	if err != nil {
		return store{}, found, fmt.Errorf("%s: %w", path, err)
	}
	err = db.Update(func(tx *bolt.Tx) error {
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
			err = fmt.Errorf("format %d is from a newer Rheostat; upgrade to read it", found.Format)
		}
		return err
	})
	if err != nil {
		return store{}, found, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return store{db}, found, nil
}

func keyOf(id scheduler.TaskID) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

// save writes the state and some jobs, all or none.
func (s store) save(now state, jobs []*job) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(jobsBucket)
		bucket.FillPercent = 0.9 // keys mostly rise
		for _, j := range jobs {
			key := keyOf(j.first())
			if err := errors.Join(put(bucket, key, j), tx.Bucket(idsBucket).Put([]byte(j.ID), key)); err != nil {
				return err
			}
		}
		return put(tx.Bucket(stateBucket), stateBucket, now)
	})
}

func put[T *job | state](bucket *bolt.Bucket, key []byte, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return bucket.Put(key, data)
}

// named returns the job with an id, or nil.
func (s store) named(id string) (j *job, err error) {
	err = s.db.View(func(tx *bolt.Tx) error {
		if key := tx.Bucket(idsBucket).Get([]byte(id)); key != nil {
			return json.Unmarshal(tx.Bucket(jobsBucket).Get(key), &j)
		}
		return nil
	})
	return j, err
}

// back shows visit the jobs that start at or before a task, the newest first, for
// as long as it returns true.
func (s store) back(from scheduler.TaskID, visit func(*job) bool) error {
	return s.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(jobsBucket).Cursor()
		start := cursor.Prev
		if later, _ := cursor.Seek(keyOf(from + 1)); later == nil {
			start = cursor.Last
		}
		for _, data := start(); data != nil; _, data = cursor.Prev() {
			j := new(job)
			if err := json.Unmarshal(data, j); err != nil || !visit(j) {
				return err
			}
		}
		return nil
	})
}

// owner returns the job that has a task, or nil.
func (s store) owner(id scheduler.TaskID) (found *job, err error) {
	err = s.back(id, func(j *job) bool {
		if j.has(id) {
			found = j
		}
		return false
	})
	return found, err
}
