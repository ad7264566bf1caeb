package server

import (
	"net"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/httpapi/discovery"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

func TestAResumeOnAnyPortPrefersItsLast(t *testing.T) {
	dir, last := t.TempDir(), testenv.FreeAddress(t)
	if err := (discovery.Note{URL: "http://" + last}).Write(dir); err != nil {
		t.Fatal(err)
	}
	// The second time, the first listener has that port.
	for _, free := range []bool{true, false} {
		listener, err := listen(net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}, dir)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		if got := listener.Addr().String(); (got == last) != free {
			t.Errorf("it listens on %s; %s was its last, and free: %v", got, last, free)
		}
	}
}
