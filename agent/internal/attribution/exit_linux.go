package attribution

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// onExit calls exited, in a goroutine of its own, as soon as a process has ended, unless
// the file returned is closed first. It returns nil if the kernel cannot tell (before 5.3).
func onExit(pid int, exited func()) *os.File {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil
	}
	// Go's poller takes a descriptor that does not block. Neither call fails on an open one.
	_ = unix.SetNonblock(fd, true)
	file := os.NewFile(uintptr(fd), "pidfd")
	conn, _ := file.SyscallConn()
	go func() {
		err := conn.Read(func(fd uintptr) bool {
			for {
				if ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); !errors.Is(err, unix.EINTR) {
					return ready > 0
				}
			}
		})
		if err == nil {
			exited()
		}
	}()
	return file
}
