//go:build !linux

package fakesys

import (
	"errors"
	"os"
)

// seal makes an attribute that only root can write.
func (m *Machine) seal(path string, value uint64) error {
	return errors.Join(replace(path, value), os.Chmod(path, 0o444))
}
