//go:build !linux

package bigheap

func adviseHugePages([]byte) {}
