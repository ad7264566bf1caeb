package device

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// openACPI finds the firmware's power meter. See the kernel's hwmon/acpi_power_meter.html.
func openACPI(c Config) *wallMeter {
	found := acpiMeters(c.Sysfs)
	if len(found) == 0 {
		return nil
	}
	m := &wallMeter{name: "acpi", period: c.Period, lag: time.Second}
	if len(found) > 1 {
		// NVIDIA's Grace, for one, has a meter for each of several overlapping parts.
		m.read = func(context.Context) (units.Watts, error) {
			return 0, noReading(fmt.Sprintf("there are %d, so none is taken for the whole node's", len(found)))
		}
		return m
	}
	text, _ := c.Sysfs.Read(found[0] + "power1_average_interval")
	if milliseconds, _ := strconv.ParseUint(text, 10, 20); milliseconds > 1000 {
		m.lag = time.Duration(milliseconds) * time.Millisecond
	}
	m.read = func(context.Context) (units.Watts, error) {
		text, err := c.Sysfs.Read(found[0] + "power1_average")
		if microwatts, _ := strconv.ParseUint(text, 10, 64); microwatts > 0 {
			return units.Watts(microwatts) / 1e6, nil
		} else if err == nil {
			return 0, noReading(fmt.Sprintf("it reads %.20q", text))
		}
		if again := acpiMeters(c.Sysfs); len(again) == 1 {
			found = again
		}
		return 0, noReading(err.Error())
	}
	return m
}

// acpiMeters returns the directory of each meter's files.
func acpiMeters(fsys rapl.FS) (found []string) {
	sensors, _ := fsys.List("class/hwmon")
	for _, sensor := range sensors {
		dir := "class/hwmon/" + sensor + "/"
		name, err := fsys.Read(dir + "name")
		if err != nil {
			name, _ = fsys.Read(dir + "device/name")
		}
		if name != "power_meter" {
			continue
		}
		if files, _ := fsys.List(dir); !slices.Contains(files, "power1_average") {
			dir += "device/"
		}
		found = append(found, dir)
	}
	return found
}

type noReading string

func (e noReading) Error() string { return string(e) }

func (noReading) Is(target error) bool { return target == bmc.ErrNoReading }
