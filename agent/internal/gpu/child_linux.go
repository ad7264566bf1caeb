package gpu

import "syscall"

// childAttributes keep Ctrl-C from a write that restores a limit, and keep any write
// from landing after this process has died and another has restored it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
