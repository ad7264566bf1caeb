package mesostest

import "syscall"

var platformAgentFlags = []string{"--no-systemd_enable_support"}

// diesWithParent keeps Mesos from outliving a test that panics or times out.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
