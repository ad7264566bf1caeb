package mesostest

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/units"
)

// BenchmarkLaunches runs 50,000 tasks on 1,000 agents over loopback, with one
// pipelined acknowledgement for each of a task's three updates.
func BenchmarkLaunches(b *testing.B) {
	const agents, tasks = 1000, 50_000
	for b.Loop() {
		b.StopTimer()
		m := Start(b, Options{Agents: slices.Repeat([]Agent{{CPU: 10, Watts: 500}}, agents), UpdateRetry: time.Minute})
		s := newSubscriber(b, m.Addr())
		b.StartTimer()
		s.subscribe().runAll(tasks)
	}
	b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "launches/s")
}

// pipeline sends calls on one connection, without waiting for each answer.
func (s *subscriber) pipeline(queue chan *api.Call) {
	to, _ := url.Parse(s.url)
	conn, err := net.Dial("tcp", to.Host)
	if err != nil {
		s.Error(err)
		return
	}
	defer conn.Close()
	var reader sync.WaitGroup
	defer reader.Wait()
	reader.Go(func() {
		for answers := bufio.NewScanner(conn); answers.Scan(); {
			if line := answers.Text(); strings.HasPrefix(line, "HTTP/") && line != "HTTP/1.1 202 Accepted" {
				s.Error(line)
			}
		}
	})
	out := bufio.NewWriterSize(conn, 32<<10)
	for call := range queue {
		call.FrameworkID = s.info.ID
		body := encode(protobufType, call)
		fmt.Fprintf(out, "POST %s HTTP/1.1\r\nHost: %s\r\nContent-Type: %s\r\n%s: %s\r\nContent-Length: %d\r\n\r\n%s",
			to.Path, to.Host, protobufType, streamHeader, s.streamID, len(body), body)
		if len(queue) == 0 && out.Flush() != nil {
			s.Error("the master hung up")
		}
	}
	_ = conn.(*net.TCPConn).CloseWrite()
}

func (s *subscriber) runAll(tasks int) {
	queue := make(chan *api.Call, 4*tasks)
	var sender sync.WaitGroup
	sender.Go(func() { s.pipeline(queue) })
	defer sender.Wait()
	defer close(queue)
	for launched, finished := 0, 0; finished < tasks; {
		event, err := readEvent(s.events, protobufType)
		must(s, err)
		for _, o := range event.Offers.GetOffers() {
			free, _ := readResources(o.Resources)
			var launches []mesos.Offer_Operation
			for cpus := units.Milli(1000); cpus <= free.sum().CPU && launched < tasks; cpus, launched = cpus+1000, launched+1 {
				launches = append(launches, launchOp(o, fmt.Sprint(launched), "true", small))
			}
			if len(launches) > 0 {
				queue <- acceptCall(o, launches...)
			}
		}
		if event.Update != nil {
			if queue <- acknowledgement(event.Update.Status); event.Update.Status.GetState() == mesos.TASK_FINISHED {
				finished++
			}
		}
	}
}

func TestManyTasks(t *testing.T) {
	m := Start(t, Options{Agents: slices.Repeat([]Agent{{Watts: 400}}, 20), UpdateRetry: time.Hour})
	newSubscriber(t, m.Addr()).subscribe().runAll(1000)
	if m.Launches() != 1000 || m.Live() != 0 || slices.ContainsFunc(m.Tasks(), func(task Task) bool { return task.Unacknowledged > 0 }) {
		t.Errorf("%d launches, %d live", m.Launches(), m.Live())
	}
}
