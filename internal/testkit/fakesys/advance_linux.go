package fakesys

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// advance is replace for a counter. It swaps the file with a spare, because ext4
// goes to the disk for every file that is renamed over another.
func advance(path string, value uint64) error {
	spare, err := os.OpenFile(path+".spare", os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	length, err := fmt.Fprintln(spare, value)
	if err := errors.Join(err, spare.Truncate(int64(length)), spare.Close()); err != nil {
		return err
	}
	if unix.Renameat2(unix.AT_FDCWD, spare.Name(), unix.AT_FDCWD, path, unix.RENAME_EXCHANGE) != nil {
		return os.Rename(spare.Name(), path)
	}
	return nil
}
