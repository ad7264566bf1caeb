package servecmd_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestFullDiskAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	s := onLocal(t).start()
	s.run("submit --wait " + s.job("before", "true", 1)).exits(0)
	limitFiles := func(size uint64) {
		if err := unix.Prlimit(s.server.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); err != nil {
			t.Fatal(err)
		}
	}
	limitFiles(uint64(len(s.read("run/events.jsonl"))))
	waiter := s.run("submit --wait " + s.job("during", "echo ran >> count", 1)).says("make room")
	s.run("status").exits(0, "nothing is being launched")
	if strings.Contains(waiter.said(), "waiting for job") {
		t.Error("the job was acknowledged")
	}
	limitFiles(unix.RLIM_INFINITY)
	waiter.exits(0)
	if got := s.read("count"); got != "ran\n" {
		t.Errorf("the job wrote %q", got)
	}
}
