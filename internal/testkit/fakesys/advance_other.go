//go:build !linux

package fakesys

func advance(path string, value uint64) error { return replace(path, value) }
