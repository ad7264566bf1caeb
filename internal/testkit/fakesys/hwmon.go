package fakesys

import (
	"fmt"
	"os"
	"path/filepath"

	_ "github.com/rheostat-sched/rheostat/internal/testkit/testenv" // A fake machine has none of this one's GPUs.
	"github.com/rheostat-sched/rheostat/units"
)

// Put writes attributes under a directory of the tree, each whole or not at all.
func (m *Machine) Put(dir string, attributes map[string]string) {
	for name, value := range attributes {
		path := filepath.Join(m.dir, dir, name)
		m.check(os.MkdirAll(filepath.Dir(path), 0o755))
		m.check(os.WriteFile(path+".new", []byte(value+"\n"), 0o644))
		m.check(os.Rename(path+".new", path))
	}
}

// SetWall gives the machine an ACPI power meter, which reads these watts.
func (m *Machine) SetWall(watts units.Watts) {
	m.Put("class/hwmon/hwmon3", map[string]string{
		"name": "power_meter", "device/power1_average": fmt.Sprintf("%.0f", float64(watts)*1e6), "device/power1_average_interval": "1000",
	})
}
