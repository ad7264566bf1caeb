package agent

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
)

const limitsFile = "limits.json"

// saved is what must outlive the agent for its caps to be kept and undone.
type saved struct {
	stored
	// Dir is the state directory that it belongs to.
	Dir string `json:"state_dir"`
	// Boot is the boot in which Originals were read. Another has its own limits.
	Boot string `json:"boot"`
	// Originals has the limit of every part that may have been changed.
	Originals map[string]rapl.Limit `json:"originals,omitempty"`
	Lease     *CapRequest           `json:"lease,omitempty"`
	Expires   time.Time             `json:"expires,omitzero"`
	Fences    []fence               `json:"last_orders,omitempty"`
}

// onExpiry is [Restore] if there is no lease.
func (s *saved) onExpiry() string {
	if s.Lease == nil {
		return Restore
	}
	return s.Lease.OnExpiry
}

func (s *saved) lapsed() bool { return !time.Now().Before(s.Expires) }

// limitsStore keeps [saved] in a state directory. While the machine is capped it also
// keeps a copy where an agent with any other state directory looks, since that one
// would otherwise take the cap for the original.
type limitsStore struct{ dir, copy string }

func newLimitsStore(dir string, fsys rapl.FS) limitsStore {
	root, onDisk := fsys.(rapl.Dir)
	if !onDisk {
		return limitsStore{dir: dir}
	}
	shared := "/run/rheostat"
	if os.Geteuid() != 0 {
		shared = Metering{Sysfs: "/sys"}.stateDir()
	}
	sysfs, _ := filepath.EvalSymlinks(string(root)) // A tree that is not there has no limits.
	sum := sha256.Sum256([]byte(sysfs))
	return limitsStore{dir: dir, copy: filepath.Join(shared, fmt.Sprintf("limits-%x.json", sum[:6]))}
}

// load returns the state of the cap that is on the machine, whoever left it.
func (st limitsStore) load() (saved, error) {
	var own, copied saved
	err := readState(filepath.Join(st.dir, limitsFile), &own)
	boot := bootID()
	if readState(st.copy, &copied) == nil && copied.Boot == boot && copied.Originals != nil {
		if err != nil && !errors.Is(err, errNewer) {
			return copied, nil
		}
		if own.Boot == boot && own.Originals != nil {
			// The copy is ahead if the state directory's disk is full.
			if copied.Expires.After(own.Expires) {
				return copied, err
			}
		} else if copied.Dir != st.dir || own.Format == 0 {
			return copied, err
		}
	}
	if own.Boot != boot {
		if own.Originals = nil; own.onExpiry() != Hold {
			own.Lease = nil
		}
	}
	own.stored, own.Dir, own.Boot = current, st.dir, boot
	return own, err
}

// save answers only for the state directory: a machine may have nowhere for the copy.
func (st limitsStore) save(s saved) error {
	err := writeState(filepath.Join(st.dir, limitsFile), s)
	if s.Originals == nil {
		_ = os.Remove(st.copy)
	} else if st.copy != "" {
		_ = writeState(st.copy, s)
	}
	return err
}
