package fleet

import (
	"context"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

const token = "sesame"

// host is a fake machine whose agent serves on loopback.
type host struct {
	*agent.Agent
	t        *testing.T
	machine  *fakesys.Machine
	settings agent.Settings
	stop     func()
}

var hosts atomic.Int32

// newHost gives the host a loopback address of its own, so that nothing else takes
// its port while its agent is stopped.
func newHost(t *testing.T) *host {
	address := fmt.Sprintf("127.200.%d.%d:0", os.Getpid()%250, 1+hosts.Add(1)%250)
	h := &host{t: t, machine: fakesys.New(t, fakesys.Xeon), settings: settings.Defaults[agent.Settings]()}
	h.settings.StateDir, h.settings.Token, h.settings.Listen = t.TempDir(), token, address
	h.settings.Interval, h.settings.IdleWatts = 0.1, 30
	h.start()
	return h
}

func (h *host) start() {
	listener, err := agent.Listen(h.settings)
	if err != nil {
		h.t.Fatal(err)
	}
	h.settings.Listen = listener.Addr().String()
	a, err := agent.Start(h.t.Context(), h.settings, agent.Options{Role: agent.Embedded, Sysfs: h.machine})
	if err != nil {
		h.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = a.Serve(ctx, listener) })
	h.Agent, h.stop = a, sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		a.Close()
	})
	h.t.Cleanup(h.stop)
}

func (h *host) capped() bool { return h.machine.Limit("package-0").Watts() < 105 }

func nodeAt(name, address string) scheduler.NodeInfo {
	host, port, _ := net.SplitHostPort(address)
	return scheduler.NodeInfo{Name: name, Host: host, Attributes: map[string]string{portAttribute: port}}
}

// listen returns a port of the test's own, which accepts nobody.
func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// closedPort returns a port that refuses connections. It is the near end of a
// connection that stays open, so no other test's server can be given it.
func closedPort(t *testing.T) string {
	conn, err := net.Dial("tcp", listen(t).Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn.LocalAddr().String()
}

// rig is a run that keeps the events posted to it.
type rig struct {
	*Fleet
	*eventtest.Log
	t      *testing.T
	config configs.Run
	run    cluster.Run
}

func newRig(t *testing.T, id string) *rig {
	r := &rig{Log: eventtest.NewLog(t), t: t, config: settings.Defaults[configs.Run]()}
	r.config.Master, r.config.Agents.Token, r.config.Agents.Interval = "mesos", token, 0.1
	start := time.Now()
	r.run = cluster.Run{ID: id, Post: r.Post, Now: func() units.Seconds { return units.SecondsOf(time.Since(start)) }}
	return r
}

// open starts the fleet, and returns the nodes that cannot be measured.
func (r *rig) open(logged map[string]units.Seconds, nodes ...scheduler.NodeInfo) []Unmeasured {
	r.t.Helper()
	f, err := New(r.config, r.run, logged)
	if err == nil && r.config.Master == "local" {
		err = f.Embed(r.t.Context(), r.config.Local)
	}
	if err != nil {
		r.t.Fatal(err)
	}
	r.Fleet = f
	r.t.Cleanup(func() { f.Close(context.Background(), false) })
	for _, node := range nodes {
		f.Add(node)
	}
	unmeasured, err := f.Wait(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return unmeasured
}

func (r *rig) flush() {
	if err := r.Flush(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) result(seq uint64) scheduler.CapResult {
	r.t.Helper()
	return eventtest.Await(r, func(e scheduler.CapResult) bool { return e.Seq == seq })
}

// gapsIn counts the breaks in a node's samples, which must not overlap.
func gapsIn(t *testing.T, samples []scheduler.Sample) (gaps int) {
	t.Helper()
	for i, s := range samples[1:] {
		if s.Start < samples[i].End || s.End <= s.Start {
			t.Errorf("%+v follows %+v", s, samples[i])
		} else if s.Start > samples[i].End {
			gaps++
		}
	}
	return gaps
}
