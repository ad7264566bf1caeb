package sleep

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platform"
	"github.com/rheostat-sched/rheostat/internal/testkit/bmctest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// The node's name is that of the test BMC's system.
const name, master = "1", "127.1.0.2"

// rig is a board with one node, and the cluster and the core around it. Its commands log
// their calls, and fail while a file is named after them.
type rig struct {
	*Board
	t       *testing.T
	dir     string
	busy    error
	drained atomic.Bool

	mu     sync.Mutex
	events []scheduler.Event
}

func (r *rig) Heads(context.Context) ([]string, error) { return []string{master}, nil }
func (r *rig) IsBack(string) bool                      { return !r.drained.Load() }

func (r *rig) Drain(context.Context, string) (bool, error) {
	r.drained.Store(true)
	return true, r.busy
}

func (r *rig) Reopen(context.Context, string) error {
	r.drained.Store(false)
	return nil
}

func newRig(t *testing.T, host string, change func(*configs.Sleep)) *rig {
	r := &rig{t: t, dir: t.TempDir()}
	t.Setenv("XDG_CONFIG_HOME", r.dir)
	t.Setenv("RHEOSTAT_TOKEN", "secret")
	command := []string{"sh", "-c", `cd "$0"; echo "$@" $RHEOSTAT_TOKEN >>calls; ! test -e "$1"`, r.dir}
	settings := configs.Default()
	s := &settings.Sleep
	settings.Agents.Interval, s.After, s.Shutdown = 0.1, "auto", 0.1
	s.PowerOff, s.PowerOn = slices.Concat(command, []string{"off"}), slices.Concat(command, []string{"on", "{node}-bmc"})
	change(s)
	began := time.Now()
	run := cluster.Run{ID: "run", Now: func() units.Seconds { return units.SecondsOf(time.Since(began)) }, Post: func(events ...scheduler.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, events...)
	}}
	var err error
	if r.Board, err = New(platform.Run{Settings: settings}, run, r); err != nil {
		t.Fatal(err)
	}
	r.Post(scheduler.NodeUp{NodeInfo: scheduler.NodeInfo{Name: name, Host: host}},
		scheduler.Metered{Node: name, Meter: scheduler.Meter{Idle: 100, Domains: []string{scheduler.DomainNode}}})
	r.sample()
	r.Start(r.dir)
	t.Cleanup(r.stop)
	return r
}

func plain(t *testing.T) *rig { return newRig(t, "127.1.0.1", func(*configs.Sleep) {}) }

func (r *rig) sample() { r.Post(scheduler.Sample{Node: name, End: r.run.Now(), Watts: 100}) }

func (r *rig) turn(on bool) {
	r.Do(&scheduler.Orders{Switches: []scheduler.Switch{{Node: name, On: on}}})
}

func (r *rig) sleep() {
	r.turn(false)
	r.Post(scheduler.Silent{Node: name})
	r.answer(scheduler.Asleep, "")
}

func (r *rig) fail(command string) {
	if err := os.WriteFile(filepath.Join(r.dir, command), nil, 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func all[T scheduler.Event](r *rig) (found []T) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, event := range r.events {
		if e, ok := event.(T); ok {
			found = append(found, e)
		}
	}
	return found
}

func (r *rig) answer(state scheduler.NodeState, why string) {
	r.t.Helper()
	testenv.Await(r.t, "the answer "+string(state)+" "+why, func() bool {
		return slices.ContainsFunc(all[scheduler.Switched](r), func(e scheduler.Switched) bool {
			return e.State == state && strings.Contains(e.Err, why) && (why != "" || e.Err == "")
		})
	})
}

// wantEnd checks the commands that were run, and what doctor would name.
func (r *rig) wantEnd(calls string, left int) {
	r.t.Helper()
	got, _ := os.ReadFile(filepath.Join(r.dir, "calls"))
	if notes, err := FindLeft(); string(got) != calls || len(notes) != left || err != nil || r.drained.Load() {
		r.t.Errorf("the calls are %q, want %q; notes: %v, %v; drained: %v", got, calls, notes, err, r.drained.Load())
	}
}

func TestANodeThatRunsWorkIsOnlyReopened(t *testing.T) {
	r := plain(t)
	r.busy = errors.New("it has work")
	r.turn(false)
	r.answer(scheduler.Awake, "it has work")
	r.wantEnd("", 0)
}

func TestTheSchedulersAndTheMastersHostsStayOn(t *testing.T) {
	self, _ := os.Hostname()
	for host, why := range map[string]string{self: "the scheduler", "127.0.0.1": "the scheduler", master: "a master"} {
		r := newRig(t, host, func(*configs.Sleep) {})
		r.turn(false)
		r.answer(scheduler.Awake, why)
		r.wantEnd("", 0)
		if ups := all[scheduler.NodeUp](r); ups[len(ups)-1].Sleep != nil {
			t.Errorf("%s would be tried again", host)
		}
	}
}

func TestANodeWhoseNameIsNotPlainNeverSleeps(t *testing.T) {
	r := plain(t)
	for _, odd := range []string{"-x", "a:5051", "a/b"} {
		r.Post(scheduler.Metered{Node: odd, Meter: scheduler.Meter{Idle: 50}}, scheduler.NodeUp{NodeInfo: scheduler.NodeInfo{Name: odd}})
	}
	for _, up := range all[scheduler.NodeUp](r)[1:] {
		if (up.Sleep != nil) != (up.Name == name) {
			t.Errorf("%s has the profile %v", up.Name, up.Sleep)
		}
	}
}

func TestAFailedShutdownIsJudgedByTheNode(t *testing.T) {
	up := plain(t)
	up.fail("off")
	up.turn(false)
	up.answer(scheduler.Awake, "sleep.power_off failed")
	up.wantEnd("off 1\non 1-bmc\n", 0)

	down := plain(t)
	down.fail("off")
	down.sleep()
	if err := down.Close(); err != nil {
		t.Error(err)
	}
	down.wantEnd("off 1\non 1-bmc\n", 0)
}

func TestANodeThatCannotBeWokenIsSetAsideAndNamed(t *testing.T) {
	r := plain(t)
	r.fail("on")
	r.sleep()
	r.turn(true)
	r.answer(scheduler.SetAside, "sleep.power_on failed")
	r.Do(&scheduler.Orders{Records: []scheduler.Record{{Kind: scheduler.KindSleep, Node: name, Name: string(scheduler.SetAside)}}})
	if err := r.Close(); err == nil || !strings.Contains(err.Error(), "1 is left off") {
		t.Errorf("the end says %v", err)
	}
	r.wantEnd("off 1\n"+strings.Repeat("on 1-bmc\n", tries+1), 1)
}

func TestANodeThatSomebodySwitchesOnIsAwake(t *testing.T) {
	r := plain(t)
	r.sleep()
	r.sample()
	r.answer(scheduler.Awake, "")
	r.wantEnd("off 1\non 1-bmc\n", 0)
}

func TestABMCMeasuresASleepingNode(t *testing.T) {
	controller := bmctest.NewRedfish(t)
	controller.SetWatts("null")
	r := newRig(t, "127.1.0.1", func(s *configs.Sleep) {
		s.PowerOff, s.PowerOn = nil, nil
		s.BMC, s.BMCCredentialsFile, s.BMCCAFile = controller.Config.Address+"/redfish/v1/Systems/{node}", controller.Config.CredentialsFile, controller.Config.CAFile
	})
	logged := func(state scheduler.NodeState, watts units.Watts, source scheduler.Source) {
		testenv.Await(t, "a row from "+string(source), func() bool {
			return slices.ContainsFunc(all[scheduler.Sample](r), func(s scheduler.Sample) bool { return s.State == state && s.Watts == watts && s.Source == source })
		})
	}
	r.sleep()
	logged(scheduler.Asleep, 10, scheduler.SourceDeclared)
	if controller.IsOn() {
		t.Error("the node is on")
	}
	controller.SetWatts("230")
	r.turn(true)
	logged(scheduler.Booting, 230, "redfish")
	r.sample() // It reaches back to the run's start.
	r.answer(scheduler.Awake, "")
	rows := all[scheduler.Sample](r)
	for i, row := range rows[2:] {
		if row.Start != rows[i+1].End {
			t.Errorf("%v follows %v", row, rows[i+1])
		}
	}
}
