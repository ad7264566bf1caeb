package testenv

import (
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

// FreeAddress returns a HOST:PORT on loopback that nothing listens on, and that
// stays the test's own while a server starts or restarts there. The port is below
// those that the kernel hands out, and holding its UDP twin keeps other tests off it.
func FreeAddress(t testing.TB) string {
	t.Helper()
	const first, count = 20_000, 12_000
	var err error
	for range 100 {
		address := "127.0.0.1:" + strconv.Itoa(first+rand.IntN(count))
		var claim net.PacketConn
		if claim, err = net.ListenPacket("udp", address); err != nil {
			continue
		}
		t.Cleanup(func() { _ = claim.Close() })
		var probe net.Listener
		if probe, err = net.Listen("tcp", address); err == nil && probe.Close() == nil {
			return address
		}
	}
	t.Fatalf("no port is free: %v", err)
	return ""
}

// Serve runs a program until the test ends, and waits for a URL of it to
// succeed. The program's output is shown if the test fails.
func Serve(t testing.TB, ready, program string, args ...string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	server := exec.CommandContext(t.Context(), program, args...)
	server.Stdout, server.Stderr = log, log
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Wait() // The end of the test has killed it.
		if output, _ := os.ReadFile(log.Name()); t.Failed() {
			t.Logf("the end of %s's output:\n%s", filepath.Base(program), output[max(0, len(output)-1000):])
		}
	})
	Await(t, ready, func() bool {
		response, err := http.Get(ready)
		return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusMultipleChoices
	})
}

// Await waits for a condition, for long enough to bear a loaded machine.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	pause := time.Millisecond
	for deadline := time.Now().Add(2 * time.Minute); !holds(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
