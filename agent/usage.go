package agent

import (
	"math"

	"github.com/shirou/gopsutil/v3/mem"

	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/units"
)

// usage is what a machine used in a sample.
type usage struct {
	// load is the busy share of all processors, from 0 to 1.
	load, cores float64
	ram         units.MiB
}

// followUsage returns a function that gives this machine's usage since its last call.
func followUsage(before device.Usage) func() usage {
	// Reading the memory costs as much as all the energy counters do.
	const memoryPeriod = 5
	var used usage
	var calls int
	return func() usage {
		now, _ := device.ReadUsage()
		used.load, used.cores = now.LoadSince(before), math.Round(now.CoresSince(before)*1000)/1000
		if calls%memoryPeriod == 0 {
			if stat, err := mem.VirtualMemory(); err == nil {
				used.ram = units.MiB(stat.Used >> 20)
			}
		}
		before, calls = now, calls+1
		return used
	}
}
