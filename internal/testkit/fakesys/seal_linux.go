package fakesys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// seal makes an attribute that any process can read and none can write. File
// modes do not stop root, so it becomes a link to a sealed file in memory.
func (m *Machine) seal(path string, value uint64) error {
	fd, err := unix.MemfdCreate("locked", unix.MFD_ALLOW_SEALING|unix.MFD_CLOEXEC)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), path)
	m.t.Cleanup(func() { file.Close() })
	_, writeErr := fmt.Fprintln(file, value)
	_, sealErr := unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW)
	linkErr := os.Symlink(fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), path+".new")
	return errors.Join(writeErr, sealErr, linkErr, os.Rename(path+".new", path))
}
