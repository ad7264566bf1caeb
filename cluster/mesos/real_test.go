package mesos

import (
	"errors"
	"os"
	"testing"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// The tests in this file need what only real Mesos has.

// provide runs a power agent that advertises watts on a node until the test ends.
// It returns the way to change them.
func provide(t *testing.T, node mesostest.Node, followsCaps bool, watts units.Watts) (change func(units.Watts)) {
	settings := agent.Settings{
		Metering: agent.Metering{Source: "model", Sysfs: t.TempDir(), StateDir: t.TempDir(), Interval: 0.1},
		Watts:    watts, MesosAgent: node.Addr(), AdvertiseCaps: followsCaps,
	}
	a, err := agent.Start(t.Context(), settings, agent.Options{})
	must(t, err)
	t.Cleanup(func() { must(t, a.Close()) })
	return func(watts units.Watts) {
		settings.Watts = watts
		must(t, a.Reload(settings))
	}
}

func TestRealProviderWatts(t *testing.T) {
	c := mesostest.StartReal(t, mesostest.Options{Agents: []mesostest.Agent{{}}})
	r, node := newRig(t, c.Addr(), reserving(), Options{}).start(), c.Node(0).Host()
	held, _ := r.takeOffers(node, amount(8, 0, 0))

	advertise := provide(t, c.Node(0), false, 200)
	for _, total := range []units.Watts{200, 250} {
		advertise(total)
		eventtest.Await(r, func(up scheduler.NodeUp) bool { return up.Total.Watts == units.ToMilli(total) })
		// Watts alone are never offered, so what is held must go back.
		r.answer(held, 0)
		launch := r.plan(node, "true", amount(8, 64, float64(total)))
		r.send(launch)
		r.expect(launch, scheduler.Finished)
		if got := reservedByRun(c, "test-run"); got != amount(8, 16384, 0) {
			t.Errorf("reserved %+v", got)
		}
		held, _ = r.takeOffers(node, amount(8, 0, 0))
	}
	r.leaveCluster(false)
	if left := c.Reserved(); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestRealMasterForbidsReservations(t *testing.T) {
	options := nodes(1)
	options.MasterFlags = []string{`--acls={"reserve_resources":[{"principals":{"type":"ANY"},"roles":{"type":"NONE"}}]}`}
	r := newRig(t, mesostest.StartReal(t, options).Addr(), reserving(), Options{}).start()
	wantError(t, eventtest.Nth[scheduler.Fatal](r, 1).Err, "authorized", "mesos.reserve")
	r.leaveCluster(false)
}

func TestRealAgentDemandsCredentials(t *testing.T) {
	// The agent may run as another user, who cannot enter a test's own directory.
	file, err := os.CreateTemp("", "credentials-*.json")
	must(t, err)
	t.Cleanup(func() { os.Remove(file.Name()) })
	_, err = file.WriteString(`{"credentials":[{"principal":"sched","secret":"hunter2"}]}`)
	must(t, errors.Join(err, file.Chmod(0o644), file.Close()))

	c := mesostest.StartReal(t, mesostest.Options{
		Credentials: map[string]string{"sched": "hunter2"},
		Agents:      []mesostest.Agent{{Flags: []string{"--authenticate_http_readwrite", "--http_credentials=" + file.Name()}}},
	})
	settings := testSettings()
	settings.Principal, settings.Secret = "sched", "hunter2"
	r := newRig(t, c.Addr(), settings, Options{}).start()
	r.launch(c.Node(0).Host(), "echo behind a password; false")
	r.awaitWarning("behind a password")
	r.leaveCluster(false)
}

func TestRealMasterTakesPipelinedCalls(t *testing.T) {
	options := nodes(2)
	options.Credentials = map[string]string{"sched": "hunter2"}
	settings := testSettings()
	settings.Principal, settings.Secret = "sched", "hunter2"
	r, core := newRig(t, mesostest.StartReal(t, options).Addr(), settings, Options{}), newFiller(32, "true")
	core.drive(r)
	r.leaveCluster(false)
	if core.finished != 32 || core.outages > 0 {
		t.Errorf("%d tasks finished, with %d outages", core.finished, core.outages)
	}
}
