//go:build !linux

package proctree

// AdoptOrphans cannot be had here, so a process that loses its parent is found
// only while it stays in the command's process group.
func AdoptOrphans() error { return nil }
