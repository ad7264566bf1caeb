//go:build !linux

package attribution

import "os"

func onExit(int, func()) *os.File { return nil }
