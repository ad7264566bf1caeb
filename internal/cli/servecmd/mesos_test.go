package servecmd_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/workload"
)

// onMesos returns a site on a cluster, whose first node's power agent it starts.
func onMesos(t testing.TB, cluster mesostest.Cluster) *site {
	port := testenv.FreePort(t)
	s := newSite(t, "--master", cluster.Addr(), "--agents-port", port, "--watts", "ignore")
	s.spawn("agent", "--listen", net.JoinHostPort(cluster.Node(0).Host(), port), "--sysfs", t.TempDir(), "--state-dir", t.TempDir()).says("listening")
	return s
}

var twoCores = mesostest.Options{Agents: []mesostest.Agent{{CPU: 2, RAM: 1024}}}

func TestJobsOutliveTheServerOnMesos(t *testing.T) {
	t.Parallel()
	mesostest.Each(t, twoCores, func(t *testing.T, cluster mesostest.Cluster) {
		s := onMesos(t, cluster).start()
		waiter := s.run("submit --wait --json --id a " + s.job("nap", "sleep 1", 4))
		s.awaitRunning("a")
		s.restart(syscall.SIGKILL, -1)
		for _, task := range answerOf[client.Job](waiter.exits(0)).Tasks {
			if task.Node != cluster.Node(0).Host() {
				t.Errorf("%+v ran elsewhere", task)
			}
		}
		s.run("submit --id b " + s.job("long", "sleep 600", 1)).exits(0)
		s.awaitRunning("b")
		s.restart(syscall.SIGTERM, 0)
		s.run("kill long-5").exits(0, "1 task")
		if job := answerOf[client.Job](s.run("status b --wait --json").exits(1)); job.State != client.Killed || job.Tasks[0].Attempt != 1 {
			t.Errorf("the job is %+v", job)
		}
		s.restart(syscall.SIGINT, 130)
		s.run("submit --wait "+s.job("bad", "exit 3", 1)).exits(1, "1 failed")
	})
}

func TestAJobOnTwoNodesIsOneJob(t *testing.T) {
	t.Parallel()
	mesostest.Each(t, mesostest.Options{Agents: slices.Repeat(twoCores.Agents, 2)}, func(t *testing.T, cluster mesostest.Cluster) {
		s := onMesos(t, cluster)
		s.flags = append(s.flags, "--agents-allow-unmeasured")
		s.start().spawn("submit", "--id", "a", "--name", "mpi", "--nodes", "2", "--cpu", "2", "--estimate", "1h", "--", "echo begun; sleep 600").exits(0)
		s.awaitRunning("a")
		s.run("submit --id b --name next --nodes 2 -- echo done").exits(0)
		s.run("submit --nodes 3 -- true").exits(2, "3 nodes")
		s.run("status b").exits(0, "next-3 waits: it needs 2 nodes at once", "it has a reservation, and is expected to start in")
		testenv.Await(t, "both parts' output", func() bool { return strings.Count(s.run("logs a").exits(0).stdout.String(), "begun") == 2 })
		s.run("kill mpi-2").exits(0, "2 tasks told to end")
		s.run("status a --wait").exits(1, "job a: killed")
		testenv.Await(t, "the next job ends", func() bool { return s.status().Open == 0 })
		s.run("logs b").exits(0, "done")
	})
}

func TestWaiterHearsThatTheFrameworkIsLost(t *testing.T) {
	t.Parallel()
	mesostest.Each(t, twoCores, func(t *testing.T, cluster mesostest.Cluster) {
		s := onMesos(t, cluster).start()
		waiter := s.run("submit --wait --id a " + s.job("long", "sleep 600", 1)).says("waiting for job")
		s.awaitRunning("a")
		frameworks := cluster.Operator(&master.Call{Type: master.Call_GET_FRAMEWORKS}).GetFrameworks.Frameworks
		id := mesos.FrameworkID{Value: frameworks[0].FrameworkInfo.ID.Value}
		cluster.Operator(&master.Call{Type: master.Call_TEARDOWN, Teardown: &master.Call_Teardown{FrameworkID: id}})
		waiter.exits(1, "job a: the server has stopped", "removed")
		s.server.exits(1, "removed", "--resume")
		// The job was acknowledged, so it is still owed.
		s.start().run("kill a").exits(0, "1 task")
	})
}

// BenchmarkHistory passes one-task jobs through a server on the test master, and
// reports its memory then, and the time from a start to its first answer.
func BenchmarkHistory(b *testing.B) {
	for _, jobs := range []int{6_000, 60_000} {
		b.Run(strconv.Itoa(jobs), func(b *testing.B) {
			cluster := mesostest.Start(b, mesostest.Options{Agents: []mesostest.Agent{{CPU: 128, RAM: 1 << 20}}, Interval: time.Millisecond})
			s := onMesos(b, cluster).start()
			began := time.Now()
			s.pass(jobs)
			b.ReportMetric(float64(jobs)/time.Since(began).Seconds(), "jobs/s")
			b.ReportMetric(s.metric("server_live_heap_bytes")/(1<<20), "heap-MiB")
			if found := regexp.MustCompile(`RssAnon:\s*(\d+)`).FindStringSubmatch(s.procStatus()); found != nil {
				kib, _ := strconv.ParseFloat(found[1], 64)
				b.ReportMetric(kib/1024, "resident-MiB")
			}
			for _, stop := range []struct {
				signal syscall.Signal
				status int
				unit   string
			}{{syscall.SIGKILL, -1, "ms/start-after-kill"}, {syscall.SIGTERM, 0, "ms/start-after-term"}} {
				s.server.signal(stop.signal).exits(stop.status)
				began = time.Now()
				s.start()
				b.ReportMetric(float64(time.Since(began).Milliseconds()), stop.unit)
			}
			if job, err := s.api.Job(b.Context(), "job-0"); job.State != client.Finished || s.status().Counts.Finished != jobs {
				b.Errorf("the first job is %+v, %v, and the tasks %+v", job, err, s.status().Counts)
			}
			s.server.signal(syscall.SIGTERM).exits(0)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// pass submits jobs from many users at once, each of whom waits now and then.
func (s *site) pass(jobs int) {
	const users, ahead = 50, 40
	var all sync.WaitGroup
	for user := range users {
		api, _ := client.Find(client.Where{Server: s.path("run")})
		all.Go(func() {
			for i := user; i < jobs; i += users {
				job, err := api.Submit(s.t.Context(), client.Submission{ID: fmt.Sprint("job-", i), Tasks: []workload.Task{{Name: "n", Cmd: "true", CPU: 1, RAM: 32}}})
				// Wait would stay for joules, which the test master's tasks never get.
				for err == nil && i/users%ahead == ahead-1 && !job.Done() {
					time.Sleep(100 * time.Millisecond)
					job, err = api.Job(s.t.Context(), job.ID)
				}
				if err != nil {
					s.t.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	testenv.Await(s.t, "every job is done", func() bool { return s.status().Open == 0 })
}

func (s *site) procStatus() string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.server.cmd.Process.Pid))
	return string(text)
}
