package device

import (
	"errors"
	"fmt"
	"time"

	"github.com/shirou/gopsutil/v3/cpu"
)

// Usage is the CPU time, in seconds, that this machine had had at some moment.
type Usage struct {
	at        time.Time
	busy, all float64
}

// ReadUsage returns the usage now.
func ReadUsage() (Usage, error) {
	times, err := cpu.Times(false)
	if err != nil || len(times) == 0 {
		return Usage{at: time.Now()}, fmt.Errorf("CPU use cannot be read: %w", errors.Join(err, errors.ErrUnsupported))
	}
	t := times[0]
	// Guest time is already part of User, and stolen time ran nothing of ours.
	busy := t.User + t.Nice + t.System + t.Irq + t.Softirq
	return Usage{time.Now(), busy, busy + t.Idle + t.Iowait + t.Steal}, nil
}

// LoadSince returns the busy share of all processors, from 0 to 1.
func (u Usage) LoadSince(before Usage) float64 {
	if u.all <= before.all {
		return 0
	}
	return min(max((u.busy-before.busy)/(u.all-before.all), 0), 1)
}

// CoresSince returns the mean number of busy cores.
func (u Usage) CoresSince(before Usage) float64 {
	if before.all == 0 || !u.at.After(before.at) {
		return 0
	}
	return max(u.busy-before.busy, 0) / u.at.Sub(before.at).Seconds()
}
