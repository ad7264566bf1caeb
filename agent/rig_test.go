package agent_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// rig is an agent on a fake machine.
type rig struct {
	*agent.Agent
	t        *testing.T
	machine  *fakesys.Machine
	settings agent.Settings
	role     agent.Role
}

func newRig(t *testing.T, tree string) *rig {
	r := &rig{t: t, machine: fakesys.New(t, tree), settings: settings.Defaults[agent.Settings](), role: agent.Embedded}
	r.settings.Sysfs, r.settings.StateDir = r.machine.Dir(), t.TempDir()
	return r
}

// inBubble runs a test in virtual time, with an agent that is not started yet.
func inBubble(t *testing.T, tree string, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, tree)) })
}

func (r *rig) start() *rig {
	r.t.Helper()
	a, err := agent.Start(r.t.Context(), r.settings, agent.Options{Role: r.role, Sysfs: r.machine})
	if err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() { a.Close() })
	r.Agent = a
	return r
}

// reboot gives a stopped agent a machine with its firmware's limits, in another boot.
func (r *rig) reboot() *rig {
	path := filepath.Join(r.settings.StateDir, "limits.json")
	state, _ := os.ReadFile(path)
	if err := os.WriteFile(path, []byte(strings.Replace(string(state), `"boot": "`, `"boot": "an earlier `, 1)), 0o644); err != nil {
		r.t.Fatal(err)
	}
	r.machine = fakesys.New(r.t, fakesys.Xeon)
	return r
}

func (r *rig) node() agent.Node {
	node, _ := r.Node(r.t.Context())
	return node
}

func (r *rig) setCap(request agent.CapRequest) agent.Cap {
	r.t.Helper()
	granted, err := r.SetCap(r.t.Context(), request)
	if err != nil {
		r.t.Fatal(err)
	}
	return granted
}

// meanOver returns the machine's true mean power over the time that follows.
func (r *rig) meanOver(d time.Duration) units.Watts {
	before := r.machine.Joules()
	time.Sleep(d)
	return (r.machine.Joules() - before).Per(units.SecondsOf(d))
}

var xeonLimit = rapl.Limit{Microwatts: 105e6, Enabled: true}

func (r *rig) wantCapped(want bool, when string) {
	r.t.Helper()
	for _, name := range []string{"package-0", "package-1"} {
		if got := r.machine.Limit(name); (got != xeonLimit) != want {
			r.t.Errorf("%s, %s has %+v; want capped to be %t", when, name, got, want)
		}
	}
}

func status(err error) int {
	if refusal, ok := errors.AsType[*agent.Refusal](err); ok {
		return refusal.Status
	} else if err != nil {
		return 500
	}
	return 200
}

func near[T ~float64](a, b T) bool { return math.Abs(float64(a-b)) < 0.001 }
