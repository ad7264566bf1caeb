package agent

import (
	"errors"
	"fmt"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/rheostat-sched/rheostat/units"
)

// usage is the CPU time that this machine has had since it booted.
type usage struct {
	busy, all units.Seconds
}

func readUsage() (usage, error) {
	times, err := cpu.Times(false)
	if err != nil || len(times) == 0 {
		return usage{}, fmt.Errorf("CPU use cannot be read: %w", errors.Join(err, errors.ErrUnsupported))
	}
	t := times[0]
	// Guest time is already part of User, and stolen time ran nothing of ours.
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq
	return usage{busy: units.Seconds(busy), all: units.Seconds(busy + t.Idle + t.Iowait + t.Steal)}, nil
}

// memory is the memory that this machine uses. Reading it costs as much as all the
// energy counters do, so it is done at every few samples.
type memory struct {
	used  units.MiB
	asked int
}

func (m *memory) read() units.MiB {
	const period = 5
	if m.asked++; m.asked%period == 1 {
		if stat, err := mem.VirtualMemory(); err == nil {
			m.used = units.MiB(stat.Used >> 20)
		}
	}
	return m.used
}

// loadSince returns the busy share of all processors, from 0 to 1.
func (u usage) loadSince(before usage) float64 {
	if u.all <= before.all {
		return 0
	}
	return min(max(float64((u.busy-before.busy)/(u.all-before.all)), 0), 1)
}
