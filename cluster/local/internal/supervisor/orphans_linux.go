package supervisor

import "golang.org/x/sys/unix"

// adoptOrphans keeps a process that loses its parent among our descendants.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }
