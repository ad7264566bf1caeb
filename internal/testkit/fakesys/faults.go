package fakesys

import (
	"os"
	"path/filepath"
	"strings"
)

// Lock locks the limits as a BIOS does: they stay in force, their switches read
// 0, and every write fails.
func (m *Machine) Lock() {
	defer m.now()()
	m.locked = true
	for _, z := range m.zones {
		if z.hasLimit {
			m.check(m.seal(m.path(z.entry, limitFile), z.limit))
			m.check(m.seal(m.path(z.entry, enabledFile), 0))
		}
	}
}

// Deny treats callers in this process as users other than root, or stops doing so.
func (m *Machine) Deny(denied bool) {
	defer m.now()()
	m.denied = denied
}

// Stick stops a zone's counter, or lets it go on from where it stopped.
func (m *Machine) Stick(name string, stuck bool) {
	defer m.now()()
	m.zone(name).stuck = stuck
}

// Reset starts a zone's counter again from zero.
func (m *Machine) Reset(name string) {
	defer m.now()()
	m.zone(name).microjoules = 0
}

// Unplug takes a package's zones away, as when its last CPU goes offline. The
// function returned brings them back under another index, with the limit off.
func (m *Machine) Unplug(name string) (plug func()) {
	defer m.now()()
	top := m.zone(name)
	oldEntry := top.entry
	targets := map[*zone]string{}
	for _, z := range m.zones {
		if z == top || strings.HasPrefix(z.name, name+"/") {
			target, err := filepath.EvalSymlinks(m.path(z.entry, ""))
			m.check(err)
			m.check(os.Remove(m.path(z.entry, "")))
			targets[z] = target
		}
	}
	return func() {
		defer m.now()()
		for z, target := range targets {
			z.entry = oldEntry + "f" + strings.TrimPrefix(z.entry, oldEntry)
			m.check(os.Symlink(target, m.path(z.entry, "")))
		}
		top.enabled = false
		m.check(replace(m.path(top.entry, enabledFile), 0))
	}
}

// Hide leaves the zones listed but out of reach, as container runtimes do.
func (m *Machine) Hide() {
	defer m.now()()
	m.check(os.RemoveAll(filepath.Join(m.dir, "devices/virtual/powercap")))
}
