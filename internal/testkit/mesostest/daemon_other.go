//go:build !linux

package mesostest

import "syscall"

var platformAgentFlags []string

func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }
