package fakesys

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// Machine is one fake machine. It is safe for concurrent use.
type Machine struct {
	t   testing.TB
	dir string

	mu    sync.Mutex
	zones []*zone
	// packages and dram are the demand of the whole machine.
	packages, dram units.Watts
	at             time.Time
	spent          units.Joules
	locked, denied bool
}

// zone holds a zone's registers. It is described without package rapl, so that
// the two check each other.
type zone struct {
	// name is like "package-0/dram"; entry is the zone's name in class/powercap.
	name, entry string
	// shows is the zone whose counter this one shows: itself, unless it is a mirror.
	shows       *zone
	microjoules float64
	lap         uint64
	hasLimit    bool
	limit       uint64
	enabled     bool
	stuck       bool
}

// New lays out a machine in a temporary directory, which is named "sys". Until
// [Machine.SetDemand], its packages want 40 W in all and its DRAM 8 W.
func New(t testing.TB, tree string) *Machine {
	t.Helper()
	m := &Machine{t: t, dir: filepath.Join(t.TempDir(), "sys"), packages: 40, dram: 8, at: time.Now()}
	m.check(lay(tree, m.dir))
	entries, err := rapl.Dir(m.dir).List("class/powercap")
	m.check(err)
	for _, entry := range entries {
		if strings.Contains(entry, ":") {
			m.zones = append(m.zones, m.load(entry))
		}
	}
	for _, z := range m.zones {
		z.shows = z
		if strings.Contains(z.entry, "mmio") {
			z.shows = m.zone(z.name)
		} else if socket, _, isDie := strings.Cut(z.name, "-die-"); isDie && !z.hasLimit {
			z.shows = m.zone(socket + "-die-0")
		}
	}
	return m
}

func (m *Machine) load(entry string) *zone {
	z := &zone{entry: entry}
	z.name = m.text(entry, "name")
	if strings.Count(entry, ":") == 2 {
		z.name = m.text(entry[:strings.LastIndex(entry, ":")], "name") + "/" + z.name
	}
	z.microjoules, _ = strconv.ParseFloat(m.text(entry, energyFile), 64)
	z.lap, _ = strconv.ParseUint(m.text(entry, "max_energy_range_uj"), 10, 64)
	z.limit, _ = strconv.ParseUint(m.text(entry, limitFile), 10, 64)
	z.hasLimit = m.text(entry, limitFile) != ""
	z.enabled = m.text(entry, enabledFile) == "1"
	return z
}

// Dir returns the directory that stands for /sys.
func (m *Machine) Dir() string { return m.dir }

// SetDemand sets what all the packages would draw with no limit, and what all the
// DRAM draws. Each is spread evenly over its zones.
func (m *Machine) SetDemand(packages, dram units.Watts) {
	defer m.now()()
	m.packages, m.dram = packages, dram
}

// Watts returns the true total at this instant.
func (m *Machine) Watts() units.Watts {
	defer m.now()()
	return m.total()
}

// Joules returns the true total since the machine was laid out.
func (m *Machine) Joules() units.Joules {
	defer m.now()()
	return m.spent
}

// Limit returns the long-term limit of a zone, such as "package-0".
func (m *Machine) Limit(name string) rapl.Limit {
	defer m.now()()
	m.takeWrites()
	z := m.zone(name)
	return rapl.Limit{Microwatts: z.limit, Enabled: z.enabled}
}

// now locks the machine and brings it up to the present. It returns the unlock.
func (m *Machine) now() func() {
	m.mu.Lock()
	now := time.Now()
	elapsed := units.SecondsOf(now.Sub(m.at))
	m.at = now
	m.spent += m.total().Over(elapsed)
	for _, z := range m.zones {
		if !z.stuck {
			z.microjoules += float64(m.draw(z).Over(elapsed)) * 1e6
		}
	}
	return m.mu.Unlock
}

func (m *Machine) total() (total units.Watts) {
	for _, z := range m.zones {
		if z.shows == z && (z.kind() == "package" || z.kind() == "dram") {
			total += m.draw(z)
		}
	}
	return total
}

func (m *Machine) draw(z *zone) units.Watts {
	switch z.kind() {
	case "psys":
		return m.total() + 25
	case "dram":
		return m.dram / m.count("dram")
	case "core", "uncore":
		return m.draw(m.zone(filepath.Dir(z.name))) * 0.4
	}
	watts := m.packages / m.count("package")
	for _, view := range m.zones {
		if view.shows == z && view.hasLimit && view.enabled {
			watts = min(watts, units.Watts(view.limit)/1e6)
		}
	}
	return watts
}

func (m *Machine) count(kind string) (n units.Watts) {
	for _, z := range m.zones {
		if z.shows == z && z.kind() == kind {
			n++
		}
	}
	return n
}

func (z *zone) kind() string {
	kind, _, _ := strings.Cut(filepath.Base(z.name), "-")
	return kind
}

func (z *zone) counter() uint64 { return uint64(z.shows.microjoules) % z.lap }

func (m *Machine) zone(name string) *zone {
	for _, z := range m.zones {
		if z.name == name && !strings.Contains(z.entry, "mmio") {
			return z
		}
	}
	panic("fakesys: no zone " + name)
}

func (m *Machine) path(entry, file string) string {
	return filepath.Join(m.dir, "class/powercap", entry, file)
}

func (m *Machine) text(entry, file string) string {
	text, _ := os.ReadFile(m.path(entry, file))
	return strings.TrimSpace(string(text))
}

func (m *Machine) check(err error) {
	if err != nil {
		m.t.Errorf("fakesys: %v", err)
	}
}
