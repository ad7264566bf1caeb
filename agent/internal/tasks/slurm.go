package tasks

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/slurmjob"
)

// JobFrom reports whether any Slurm job has a process here that began before some time.
// Later ones do not count, or a busy node would never be rid of a dead governor's cap.
func (f *Finder) JobFrom(before time.Time) bool {
	proc := cmp.Or(f.Proc, "/proc")
	uptime, _ := os.ReadFile(proc + "/uptime")
	cutoff := field(string(uptime), 0) - time.Since(before).Seconds()
	isEarly := func(pid string) bool {
		read := func(file string) []byte {
			text, _ := os.ReadFile(proc + "/" + pid + "/" + file)
			return text
		}
		// The start is field 22 of proc(5), in hundredths of a second since boot.
		stat := string(read("stat"))
		if stat == "" || field(stat[strings.LastIndexByte(stat, ')')+1:], 19)/100 > cutoff {
			return false
		}
		job := slurmjob.Of(read)
		return job != slurmjob.Job{} && !job.Elsewhere(f.SlurmNode)
	}
	if f.pid != "" && isEarly(f.pid) {
		return true
	}
	entries, _ := os.ReadDir(proc)
	for _, entry := range entries {
		if pid := entry.Name(); '0' <= pid[0] && pid[0] <= '9' && isEarly(pid) {
			f.pid = pid
			return true
		}
	}
	return false
}

func field(text string, i int) (number float64) {
	if fields := strings.Fields(text); i < len(fields) {
		number, _ = strconv.ParseFloat(fields[i], 64)
	}
	return number
}
