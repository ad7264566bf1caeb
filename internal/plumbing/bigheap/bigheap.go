// Package bigheap sets the process up for a simulation with a very large heap.
package bigheap

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync"
)

// So many blocks of the heap get huge pages. They are only address space, unless
// one overlaps memory that has been used: then the runtime clears all of that block.
const blocks, blockSize = 64, 32 << 20

// Prepare is for work that keeps a gigabyte or so of small objects and visits them
// at random, while leaving a core free for collecting.
var Prepare = sync.OnceFunc(func() {
	// The heap grows into the blocks once they are freed, and the advice stays with the
	// addresses. Without it, a quarter of the time goes to walking page tables.
	held := make([][]byte, blocks)
	for i := range held {
		held[i] = make([]byte, blockSize)
		adviseHugePages(held[i])
	}
	clear(held)
	runtime.GC()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
})
