package proctree

import "golang.org/x/sys/unix"

// AdoptOrphans keeps a process that loses its parent among our descendants.
func AdoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
