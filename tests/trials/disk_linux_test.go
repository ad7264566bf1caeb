package trials

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
)

// disk can run out of room for the run directory "disk/run".
type disk struct {
	*desk
	mounted bool
}

// newDisk mounts a small file system where that is allowed. Elsewhere, a limit on
// the scheduler's file size stands in.
func newDisk(d *desk) disk {
	must(d.t, os.Mkdir(d.path("disk"), 0o755))
	mounted := unix.Mount("tmpfs", d.path("disk"), "tmpfs", 0, "size=4m") == nil
	if mounted {
		d.t.Cleanup(func() { must(d.t, unix.Unmount(d.path("disk"), unix.MNT_DETACH)) })
	}
	return disk{d, mounted}
}

// fill leaves the journal room for a part of a line at most, and returns what makes room again.
func (d disk) fill(scheduler *process) (empty func()) {
	if d.mounted {
		ballast := filepath.Join(d.path("disk"), "ballast")
		_ = os.WriteFile(ballast, make([]byte, 4<<20), 0o600) // It fails once the disk is full.
		return func() { must(d.t, os.Remove(ballast)) }
	}
	pid, limit := scheduler.cmd.Process.Pid, unix.Rlimit{}
	must(d.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, nil, &limit))
	must(d.t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(len(d.read("disk/run/events.jsonl"))) + 10, Max: limit.Max}, nil))
	return func() { _ = unix.Prlimit(pid, unix.RLIMIT_FSIZE, &limit, nil) } // It may have ended.
}

func TestAFullDiskStopsLaunches(t *testing.T) {
	for name, carryOn := range map[string]func(r *rack, p *process, empty func()){
		"until there is room": func(_ *rack, p *process, empty func()) {
			empty()
			p.exits(0, "launches resume")
		},
		"until a resume": func(r *rack, p *process, empty func()) {
			p.exits(1, "make room", "--resume")
			empty()
			r.start("run --resume disk/run").exits(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDisk(newDesk(t))
			r := newRack(d.desk, 1, mesostest.Options{UpdateRetry: 200 * time.Millisecond})
			r.write("tasks.yaml", "[{name: nap, cmd: sleep 0.3, cpu: 2, ram: 64, watts: 20, inst: 60}]")
			p := r.start("run run.yaml --out disk/run")
			p.until("tasks ran", r.running("disk/run", 4))
			empty := d.fill(p)
			p.says("nothing more is launched")
			time.Sleep(time.Second)
			if launched, logged := r.master.Launches(), r.count("disk/run", `"event":"launch"`); launched > logged || launched == 60 {
				t.Errorf("%d tasks were launched, and the journal has %d", launched, logged)
			}
			carryOn(r, p, empty)
			r.wantWhole("disk/run")
			r.wantNoGap("disk/run", 1)
			r.wantClean()
			if finished, launched := r.summary("disk/run").Finished, r.master.Launches(); finished != 60 || launched != 60 {
				t.Errorf("%d tasks finished and %d were launched, want 60", finished, launched)
			}
		})
	}
}
