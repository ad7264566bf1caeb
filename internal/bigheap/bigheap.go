// Package bigheap sets the process up for a simulation with a very large heap.
package bigheap

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// size is the part of the heap that gets huge pages. It is only address space.
const size = 2 << 30

// Prepare is for work that keeps a gigabyte or so of small objects and visits them
// at random, while leaving a core free for collecting.
var Prepare = sync.OnceFunc(func() {
	// The heap grows into this block once it is freed, and the advice stays with the
	// addresses. Without it, a quarter of the time goes to walking page tables.
	adviseHugePages(make([]byte, size))
	runtime.GC()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
})
