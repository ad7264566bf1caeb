package mesos

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/internal/testkit/eventtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// forever is a command that outlasts any test.
const forever = "sleep 600"

// nodes describes a cluster of n agents with 200 W each.
func nodes(n int) mesostest.Options {
	var options mesostest.Options
	for range n {
		options.Agents = append(options.Agents, mesostest.Agent{Watts: 200, Attributes: map[string]string{"class": "A"}})
	}
	return options
}

func frameworksOn(c mesostest.Cluster) int {
	return len(c.Operator(calls.GetFrameworks()).GetFrameworks.Frameworks)
}

func (r *rig) running(node string) scheduler.Launch {
	r.t.Helper()
	launch := r.launch(node, forever)
	r.expect(launch, scheduler.Running)
	return launch
}

func (r *rig) stdout(launch scheduler.Launch) string {
	text, _ := os.ReadFile(filepath.Join(r.given.OutputDir(launch.Attempt), "stdout"))
	return string(text)
}

func TestLifecycle(t *testing.T) {
	options := nodes(1)
	options.Agents = append(options.Agents, mesostest.Agent{})
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		r := join(t, c.Addr())
		node, plain := c.Node(0).Host(), c.Node(1).Host()
		first := eventtest.All[scheduler.Event](r)[:3]
		if want := []scheduler.Event{
			scheduler.NodeUp{NodeInfo: scheduler.NodeInfo{Name: node, Host: node, Class: "A", Attributes: map[string]string{"class": "A"}, Total: amount(8, 16384, 200)}},
			scheduler.NodeUp{NodeInfo: scheduler.NodeInfo{Name: plain, Host: plain, Total: amount(8, 16384, 0)}},
			scheduler.Connected{},
		}; fmt.Sprint(first) != fmt.Sprint(want) {
			t.Fatalf("began with %+v, want %+v", first, want)
		}

		good := r.plan(node, "echo fine", amount(1, 64, 66.667))
		bad := r.plan(node, "echo out; echo broken >&2; exit 3", amount(1, 64, 66.667))
		long := r.plan(node, forever, amount(1, 64, 66.666))
		r.send(good, bad, long)
		r.expect(r.launch(plain, "true"), scheduler.Finished)
		r.expect(good, scheduler.Finished)
		if message := r.expect(bad, scheduler.Failed).Message; !strings.Contains(message, "status 3") {
			t.Errorf("failed with %q", message)
		}
		if tail := r.awaitWarning("job-2 failed"); !strings.HasSuffix(tail, "ends:\n  broken") {
			t.Errorf("got %q", tail)
		}
		r.expect(long, scheduler.Running)
		r.kill(long, node)
		r.expect(long, scheduler.Killed)

		// What the tasks have freed comes in further offers, for one launch to span.
		whole := r.plan(node, "true", amount(8, 16384, 200))
		r.send(whole)
		r.expect(whole, scheduler.Finished)

		r.leaveCluster(false)
		if !strings.Contains(r.stdout(bad), "out\n") || r.stdout(good) != "" {
			t.Errorf("fetched %q of the task that failed and %q of another", r.stdout(bad), r.stdout(good))
		}
		if n := frameworksOn(c) + r.liveAttempts() + len(eventtest.All[scheduler.Disconnected](r)); n > 0 {
			t.Errorf("%d frameworks, attempts and disconnections after a clean run", n)
		}
	})
}

func TestFiltersSuppressAndRevive(t *testing.T) {
	mesostest.Each(t, nodes(1), func(t *testing.T, c mesostest.Cluster) {
		r, node := join(t, c.Addr()), c.Node(0).Host()
		for _, suppress := range []bool{false, true} {
			offers, _ := r.takeOffers(node, amount(8, 0, 0))
			refuse := units.Seconds(3600)
			if suppress {
				r.Do(&scheduler.Orders{Suppress: true})
				if err := r.currentSubscription().Flush(t.Context()); err != nil {
					t.Fatal(err)
				}
				refuse = 0
			}
			before := len(eventtest.All[scheduler.Offers](r))
			r.answer(offers, refuse)
			time.Sleep(200 * time.Millisecond)
			if len(eventtest.All[scheduler.Offers](r)) > before {
				t.Fatalf("offered again (suppressed: %v)", suppress)
			}
			r.Do(&scheduler.Orders{Revive: true})
			eventtest.Nth[scheduler.Offers](r, before+1)
		}
	})
}

func TestAgentsThatShareAHostAndOneThatJoins(t *testing.T) {
	twins := mesostest.Options{Agents: []mesostest.Agent{{Host: "localhost"}, {Host: "localhost"}}}
	mesostest.Each(t, twins, func(t *testing.T, c mesostest.Cluster) {
		r := join(t, c.Addr())
		late := c.AddAgent(mesostest.Agent{})
		r.expect(r.launch(late.Host(), "true"), scheduler.Finished)
		ups := eventtest.All[scheduler.NodeUp](r)
		if len(ups) != 3 || ups[0].Name == ups[1].Name || ups[0].Host != "localhost" {
			t.Fatalf("got %+v", ups)
		}
		r.expect(r.launch(ups[1].Name, "true"), scheduler.Finished)
		r.leaveCluster(false)
	})
}

func TestLongOutputKeepsItsEnd(t *testing.T) {
	options := nodes(1)
	options.Behave = func(*api.TaskInfo) mesostest.Behaviour {
		return mesostest.Behaviour{Stdout: strings.Repeat("y\n", 5_000_000) + "test-run.1.1\n"}
	}
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		settings := testSettings()
		settings.FetchOutput = "all"
		r := newRig(t, c.Addr(), settings, Options{}).start()
		launch := r.launch(c.Node(0).Host(), "yes | head -n 5000000; echo $RHEOSTAT_ATTEMPT")
		r.expect(launch, scheduler.Finished)
		r.leaveCluster(false)
		note, text, _ := strings.Cut(r.stdout(launch), "\n")
		if !strings.Contains(note, "left in the sandbox") || len(text) != cluster.MaxOutput || !strings.HasSuffix(text, "y\ntest-run.1.1\n") {
			t.Errorf("got %q and %d bytes that end in %q", note, len(text), text[max(0, len(text)-30):])
		}
	})
}

func TestMaintenance(t *testing.T) {
	mesostest.Each(t, nodes(2), func(t *testing.T, c mesostest.Cluster) {
		r, busy, done := join(t, c.Addr()), c.Node(0).Host(), c.Node(1).Host()
		r.running(busy)
		inTime := r.plan(done, forever, amount(1, 64, 0))
		inTime.Ends = r.given.Now() + 600
		r.send(inTime)
		r.expect(inTime, scheduler.Running)

		start := time.Now().Add(time.Hour)
		c.ScheduleMaintenance(start, time.Hour, c.Node(0), c.Node(1))
		offer := eventtest.Await(r, func(o scheduler.Offers) bool { return o[0].Until > 0 })[0]
		if off := offer.Until - r.given.At(start); off < -5 || off > 5 || offer.Back-offer.Until < 3595 || offer.Back-offer.Until > 3605 {
			t.Errorf("the window is %v to %v, want an hour from %v", offer.Until, offer.Back, r.given.At(start))
		}
		r.awaitWarning(busy + " is due for maintenance")
		if _, isReal := c.(*mesostest.Real); isReal {
			want := map[string]string{busy: "DECLINE", done: "ACCEPT"}
			testenv.Await(t, "the operator to see the answers", func() bool {
				for _, machine := range c.Operator(calls.GetMaintenanceStatus()).GetMaintenanceStatus.Status.DrainingMachines {
					if len(machine.Statuses) > 0 && machine.Statuses[0].Status.String() == want[machine.ID.GetHostname()] {
						delete(want, machine.ID.GetHostname())
					}
				}
				return len(want) == 0
			})
		} else {
			m := c.(*mesostest.Master)
			testenv.Await(t, "one answer of each kind", func() bool {
				return m.Calls(sched.Call_ACCEPT_INVERSE_OFFERS) > 0 && m.Calls(sched.Call_DECLINE_INVERSE_OFFERS) > 0
			})
		}

		c.Operator(calls.StartMaintenance(api.MachineID{Hostname: &done, IP: new("127.0.0.1")}))
		r.expect(inTime, scheduler.Lost)
		eventtest.Await(r, func(down scheduler.NodeDown) bool { return down.Node == done && down.Gone })
		r.leaveCluster(false)
	})
}

func TestCredentials(t *testing.T) {
	options := nodes(1)
	options.Credentials = map[string]string{"sched": "hunter2"}
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		settings := testSettings()
		settings.Principal, settings.Secret = "sched", "hunter3"
		wrong := newRig(t, c.Addr(), settings, Options{})
		err := wrong.Start(t.Context(), wrong.given)
		if wantError(t, err, c.Addr(), "401", "is wrong", "mesos.secret_file"); strings.Contains(err.Error(), "hunter") {
			t.Errorf("the secret is in %q", err)
		}
		_, err = wrong.Probe(t.Context())
		wantError(t, err, "401")

		settings.Secret = "hunter2"
		r := newRig(t, c.Addr(), settings, Options{})
		survey, err := r.Probe(t.Context())
		if err != nil || survey.Leader != c.Addr() || survey.Version == "" || len(survey.Nodes) != 1 || survey.Nodes[0].Total.Watts != 200_000 || frameworksOn(c) > 0 {
			t.Fatalf("the probe found %+v (%v) and left %d frameworks", survey, err, frameworksOn(c))
		}
		r.start().expect(r.launch(c.Node(0).Host(), "true"), scheduler.Finished)
		r.leaveCluster(false)
	})
}

func TestBadRoleIsRefusedAtStart(t *testing.T) {
	mesostest.Each(t, nodes(0), func(t *testing.T, c mesostest.Cluster) {
		settings := testSettings()
		settings.Role = "no spaces"
		r := newRig(t, c.Addr(), settings, Options{})
		wantError(t, r.Start(t.Context(), r.given), "rejects", "no spaces")
	})
}

func TestTLS(t *testing.T) {
	m := mesostest.Start(t, mesostest.Options{TLS: true, Agents: []mesostest.Agent{{Host: "127.0.0.1"}}})
	settings := testSettings()
	settings.TLS = true
	untrusting := newRig(t, m.Addr(), settings, Options{})
	wantError(t, untrusting.Start(t.Context(), untrusting.given), "certificate", "set mesos.ca_file")

	settings.TLS, settings.CAFile = false, m.CAFile()
	r := newRig(t, m.Addr(), settings, Options{}).start()
	r.expect(r.launch("127.0.0.1", "echo over TLS; false"), scheduler.Failed)
	r.awaitWarning("over TLS")
	r.leaveCluster(false)
}

func TestGPUs(t *testing.T) {
	m := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{{GPUs: 2}}})
	r := newRig(t, m.Addr(), testSettings(), Options{GPUs: true}).start()
	launch := r.plan(m.Node(0).Host(), "true", scheduler.Resources{CPU: 1000, RAM: 64_000, GPUs: 2000})
	r.send(launch)
	r.expect(launch, scheduler.Finished)
}

func TestUnreachableMasterIsNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := listener.Addr().String()
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	for _, master := range []string{addr, "zk://me:hunter2@" + addr + "/mesos"} {
		t.Run(master[:2], func(t *testing.T) {
			t.Parallel()
			r := newRig(t, master, testSettings(), Options{})
			err := r.Start(t.Context(), r.given)
			if wantError(t, err, "cannot use the Mesos master", addr); strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the password is in %q", err)
			}
			r.leaveCluster(false)
		})
	}
}
