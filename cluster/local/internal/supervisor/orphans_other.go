//go:build !linux

package supervisor

// adoptOrphans cannot be had here, so a process that loses its parent is found
// only while it stays in the task's process group.
func adoptOrphans() error { return nil }
