package attribution

import (
	"time"

	"golang.org/x/sys/unix"
)

// cpuClock reads the clock that clock_getcpuclockid(3) names. It needs no privilege.
func cpuClock(pid int) (time.Duration, bool) {
	const scheduled = 2
	var now unix.Timespec
	err := unix.ClockGettime(^int32(pid)<<3|scheduled, &now)
	return time.Duration(now.Nano()), err == nil
}
