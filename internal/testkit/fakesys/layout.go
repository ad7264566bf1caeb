// Package fakesys is a stand-in for a machine's RAPL hardware: a sysfs tree
// whose counters advance with time, whose power answers to its limits, and whose
// writes round, truncate and lock as the kernel's do.
//
// In process, a [Machine] is a [rapl.FS], and exact at every instant. For another
// process, [Machine.Animate] keeps the files under [Machine.Dir] up to date.
package fakesys

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The machines that can be laid out. Their layouts follow public listings of real
// machines; the figures that those omit are merely plausible.
const (
	// Xeon has two packages of 105 W, each with DRAM. Socket 1 is about to wrap.
	Xeon = "xeon-2s-dram"
	// SapphireRapids has psys between two packages of 350 W, each with DRAM.
	SapphireRapids = "sapphire-rapids-2s-psys"
	// CascadeLake has four dies of 175 W, each with DRAM.
	CascadeLake = "cascade-lake-ap-2s-4die"
	// Haswell has one package of 84 W, with a limit of 3409 W.
	Haswell = "haswell-desktop-huge-limit"
	// Laptop has one package of 55 W, which it shows again through mmio, and psys.
	Laptop = "laptop-psys-mmio"
	// Epyc has two packages in reverse order, and no limits.
	Epyc = "epyc-2s-swapped"
	// Threadripper shows one socket's counter twice, and has no limits.
	Threadripper = "threadripper-mirrored-dies"
)

//go:embed trees
var trees embed.FS

// lay writes a tree, which lists "path=value" for a file and "path->target" for a
// link. A value that starts with "!" cannot be read, so it becomes a directory.
func lay(tree, dir string) error {
	listing, err := trees.ReadFile("trees/" + tree + ".txt")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(listing)) {
		line = strings.TrimSpace(line)
		path, value, isLink := strings.Cut(line, "->")
		if !isLink {
			path, value, _ = strings.Cut(line, "=")
		}
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		switch {
		case isLink:
			err = os.Symlink(value, path)
		case strings.HasPrefix(value, "!"):
			err = os.Mkdir(path, 0o755)
		default:
			err = os.WriteFile(path, []byte(value+"\n"), 0o644)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// replace rewrites an attribute so that no reader sees it half written.
func replace(path string, value uint64) error {
	if err := os.WriteFile(path+".new", fmt.Appendln(nil, value), 0o644); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
