package attribution

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

// tick is the unit of times in /proc (USER_HZ), on every architecture that Go has.
const tick = 10 * time.Millisecond

// kernel reads /proc and cgroups. See proc(5). It runs hundreds of times a second,
// so it makes bare system calls into one buffer.
type kernel struct {
	proc, sys string
	// native is set when pids in proc are those that system calls take.
	native bool
	buffer []byte
}

func newKernel(proc, sys string) *kernel {
	self, _ := os.Readlink(proc + "/self")
	return &kernel{proc: proc, sys: sys, native: self == strconv.Itoa(os.Getpid()), buffer: make([]byte, 4096)}
}

func (k *kernel) path(pid int, file string) string {
	return k.proc + "/" + strconv.Itoa(pid) + "/" + file
}

// read returns a file's contents, which are valid until the next call.
func (k *kernel) read(path string) ([]byte, error) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer syscall.Close(fd)
	for size := 0; ; {
		n, err := syscall.Read(fd, k.buffer[size:])
		if err != nil {
			return nil, err
		}
		// These files fill the buffer if they can, so a short read is the end.
		if size += n; size < len(k.buffer) {
			return k.buffer[:size], nil
		}
		k.buffer = slices.Grow(k.buffer, size)[:2*size]
	}
}

// keptFile is a small file that stays open, since opening it costs more than
// reading it. The zero value is closed, and reads as empty.
type keptFile struct{ file *os.File }

func (f *keptFile) open(path string) {
	if f.file != nil {
		return
	}
	if fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0); err == nil {
		f.file = os.NewFile(uintptr(fd), path)
	}
}

func (f *keptFile) close() {
	f.file.Close()
	f.file = nil
}

// reread is read for a kept file.
func (k *kernel) reread(f keptFile) []byte {
	if f.file == nil {
		return nil
	}
	n, _ := syscall.Pread(int(f.file.Fd()), k.buffer, 0)
	return k.buffer[:max(n, 0)]
}

// columns returns the numbers on the first line of a file in /proc, with 0 for
// whatever is not one.
func (k *kernel) columns(file string) (numbers [9]float64) {
	text, _ := k.read(k.proc + "/" + file)
	line, _, _ := bytes.Cut(text, []byte("\n"))
	fields := bytes.Fields(line)
	for i := range min(len(fields), len(numbers)) {
		numbers[i], _ = strconv.ParseFloat(string(fields[i]), 64)
	}
	return numbers
}

func (k *kernel) uptime() time.Duration {
	return time.Duration(k.columns("uptime")[0] * float64(time.Second)).Round(tick)
}

// lastPID returns the pid that was handed out last, or 0 if the kernel does not say.
func (k *kernel) lastPID() int { return int(k.columns("loadavg")[4]) }

// busy returns the CPU time that the machine has used. Time spent idle, waiting
// for a disk or stolen by a hypervisor is not part of it.
func (k *kernel) busy() (time.Duration, bool) {
	const user, nice, system, irq, softirq = 1, 2, 3, 6, 7
	c := k.columns("stat")
	busy := time.Duration(c[user]+c[nice]+c[system]+c[irq]+c[softirq]) * tick
	return busy, busy > 0
}

func (k *kernel) pids() (pids []int) {
	dir, err := os.Open(k.proc)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// process is the part of /proc/PID/stat that matters here.
type process struct {
	pid, parent int
	name        string
	// start is since boot. With pid, it tells one process from a later one.
	start time.Duration
	// own is the CPU time of all its threads, and reaped that of the descendants
	// that have been waited for.
	own, reaped time.Duration
}

// process reports false if pid is gone, a thread, or the kernel's.
func (k *kernel) process(pid int) (process, bool) {
	text, _ := k.read(k.path(pid, "stat"))
	return parseStat(pid, text)
}

func parseStat(pid int, text []byte) (process, bool) {
	// Fields by their numbers in proc(5).
	const state, ppid, flags, utime, stime, cutime, cstime, starttime, exitSignal = 3, 4, 9, 14, 15, 16, 17, 22, 38
	const kernelThread = 0x200000

	// A name may hold spaces and parentheses.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return process{}, false
	}
	var f [exitSignal + 1]int64
	rest := bytes.TrimSpace(text[end+1:])
	for i := state; i <= exitSignal; i++ {
		var field []byte
		field, rest, _ = bytes.Cut(rest, []byte(" "))
		if i > state && (i <= starttime || i == exitSignal) {
			f[i], _ = strconv.ParseInt(string(field), 10, 64)
		}
	}
	return process{
		pid: pid, parent: int(f[ppid]), name: string(text[open+1 : end]),
		start:  time.Duration(f[starttime]) * tick,
		own:    time.Duration(f[utime]+f[stime]) * tick,
		reaped: time.Duration(f[cutime]+f[cstime]) * tick,
	}, f[flags]&kernelThread == 0 && f[exitSignal] != -1
}

// peek rules out dead pids and threads without opening a file, and gives the CPU
// time of the rest. Where it cannot tell, it gives 0 and true.
func (k *kernel) peek(pid int) (clock time.Duration, exists bool) {
	if !k.native {
		return 0, true
	}
	return cpuClock(pid)
}

// ownTime returns the CPU time of a process that was p when last read, or false
// if it is gone. Its clock is a tenth as dear as its stat file, and is exact.
func (k *kernel) ownTime(p process) (time.Duration, bool) {
	if k.native {
		used, ok := cpuClock(p.pid)
		return used, ok && used >= p.own
	}
	now, ok := k.process(p.pid)
	return now.own, ok && now.start == p.start
}
