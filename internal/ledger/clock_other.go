//go:build !linux

package ledger

import "time"

func cpuClock(int) (time.Duration, bool) { return 0, false }
