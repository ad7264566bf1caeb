package agentcmd

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"golang.org/x/sys/unix"
)

// beFrugal keeps the runtime from waking every core of a large node, and its heap
// from doubling. The environment still decides if it says otherwise.
func beFrugal() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	shedProgram()
}

// shedProgram lets go of the executable's pages that are resident. Most belong to
// other commands and were touched once, at start; those that the agent needs come
// back from the page cache. Only read-only mappings with no private page are dropped,
// so nothing is lost.
func shedProgram() {
	program, err := os.Readlink("/proc/self/exe")
	if err != nil {
		return
	}
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		fields := strings.Fields(line)
		switch {
		case !strings.HasSuffix(fields[0], ":"):
			start, end = 0, 0
			if strings.HasSuffix(line, " "+program+"\n") && !strings.Contains(fields[1], "w") {
				_, _ = fmt.Sscanf(fields[0], "%x-%x", &start, &end)
			}
		case fields[0] == "Anonymous:" && fields[1] == "0" && end > start:
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
