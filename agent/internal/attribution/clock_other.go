//go:build !linux

package attribution

import "time"

func cpuClock(int) (time.Duration, bool) { return 0, false }
