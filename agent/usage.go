package agent

import (
	"errors"
	"fmt"

	"github.com/shirou/gopsutil/v3/cpu"
	"github.com/shirou/gopsutil/v3/mem"

	"github.com/rheostat-sched/rheostat/units"
)

// usage is the CPU time that this machine has had since it booted, and the memory
// that it uses now.
type usage struct {
	busy, all units.Seconds
	ram       units.MiB
}

func readUsage() (usage, error) {
	times, err := cpu.Times(false)
	if err != nil || len(times) == 0 {
		return usage{}, fmt.Errorf("CPU use cannot be read: %w", errors.Join(err, errors.ErrUnsupported))
	}
	t := times[0]
	// Guest time is already part of User, and stolen time ran nothing of ours.
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq
	u := usage{busy: units.Seconds(busy), all: units.Seconds(busy + t.Idle + t.Iowait + t.Steal)}
	if memory, err := mem.VirtualMemory(); err == nil {
		u.ram = units.MiB(memory.Used >> 20)
	}
	return u, nil
}

// loadSince returns the busy share of all processors, from 0 to 1.
func (u usage) loadSince(before usage) float64 {
	if u.all <= before.all {
		return 0
	}
	return min(max(float64((u.busy-before.busy)/(u.all-before.all)), 0), 1)
}
