package fakesys

import (
	"io/fs"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
)

const (
	energyFile  = "energy_uj"
	limitFile   = "constraint_0_power_limit_uw"
	enabledFile = "enabled"

	powerUnit = 125_000
	limitMask = 1<<15 - 1
)

// List implements [rapl.FS].
func (m *Machine) List(path string) ([]string, error) { return rapl.Dir(m.dir).List(path) }

// Read implements [rapl.FS].
func (m *Machine) Read(path string) (string, error) {
	defer m.now()()
	text, err := rapl.Dir(m.dir).Read(path)
	if err != nil || filepath.Base(path) != energyFile {
		return text, err
	}
	if m.denied {
		return "", &fs.PathError{Op: "open", Path: path, Err: syscall.EACCES}
	}
	return strconv.FormatUint(m.owner(path).counter(), 10), nil
}

// Write implements [rapl.FS], for long-term limits and their switches.
func (m *Machine) Write(path, value string) error {
	defer m.now()()
	if _, err := rapl.Dir(m.dir).Read(path); err != nil {
		return err
	}
	z, file := m.owner(path), filepath.Base(path)
	number, errno := m.store(z, file, value)
	if errno != 0 {
		return &fs.PathError{Op: "write", Path: path, Err: errno}
	}
	return replace(m.path(z.entry, file), number)
}

func (m *Machine) owner(path string) *zone {
	for _, z := range m.zones {
		if z.entry == filepath.Base(filepath.Dir(path)) {
			return z
		}
	}
	panic("fakesys: no zone at " + path)
}

// store does what the kernel does with a write, and returns what it kept.
func (m *Machine) store(z *zone, file, value string) (uint64, syscall.Errno) {
	number, err := strconv.ParseUint(value, 10, 64)
	switch {
	case m.denied, file != limitFile && file != enabledFile:
		return 0, syscall.EACCES
	case err != nil:
		return 0, syscall.EINVAL
	case m.locked && file == limitFile:
		return 0, syscall.ENODATA
	case m.locked:
		return 0, syscall.ENOSYS
	case file == limitFile:
		number = (number / powerUnit & limitMask) * powerUnit
		z.limit = number
	default:
		number = min(number, 1)
		z.enabled = number == 1
	}
	return number, 0
}

// Animate keeps the files in step with the machine until the test ends, for a
// process that is given [Machine.Dir]. That process's writes take effect, and are
// rounded, within a few milliseconds. It returns the machine.
func (m *Machine) Animate() *Machine {
	var running sync.WaitGroup
	stop := make(chan struct{})
	m.publish()
	running.Go(func() {
		ticker := time.NewTicker(10 * time.Millisecond)
		defer ticker.Stop()
		for {
			select {
			case <-stop:
				return
			case <-ticker.C:
				m.publish()
			}
		}
	})
	m.t.Cleanup(func() {
		close(stop)
		running.Wait()
	})
	return m
}

func (m *Machine) publish() {
	defer m.now()()
	for _, z := range m.zones {
		// This fails only for a zone that has vanished.
		_ = advance(m.path(z.entry, energyFile), z.counter())
	}
	m.takeWrites()
}

// takeWrites stores what another process has written to the files. A file that
// is caught half written is refused now and taken the next time.
func (m *Machine) takeWrites() {
	for _, z := range m.zones {
		if z.hasLimit && z.kind() == "package" {
			m.takeWrite(z, limitFile)
			m.takeWrite(z, enabledFile)
		}
	}
}

// takeWrite rewrites a file only to round it, since that could undo a newer write.
func (m *Machine) takeWrite(z *zone, file string) {
	written := m.text(z.entry, file)
	if number, errno := m.store(z, file, written); errno == 0 && written != strconv.FormatUint(number, 10) {
		m.check(replace(m.path(z.entry, file), number))
	}
}
