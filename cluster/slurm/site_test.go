package slurm

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/cluster"
	"github.com/rheostat-sched/rheostat/cluster/slurm/internal/ctl"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// past has the starts of some jobs, of which the ids that begin with "r" are running.
type past map[string]time.Time

func (p past) Started(job string) time.Time { return p[job] }

func (p past) Running() (ids []string) {
	for id := range p {
		if id[0] == 'r' {
			ids = append(ids, id)
		}
	}
	return ids
}

// age is that of the runs in these tests.
const age = 1000

func at(seconds int) time.Time { return time.Now().Add(time.Duration(seconds-age) * time.Second) }

func newTestSite(t testing.TB, recorded past) *Site {
	s, err := NewSite(SiteOptions{
		Slurm: configs.Slurm{Attributes: []configs.NodeAttributes{{Nodes: []string{"n[1-2]"}, Set: map[string]string{"rack": "r1"}}}},
		Picks: func(n scheduler.NodeInfo) bool { return n.Name != "login" },
	})
	if err != nil {
		t.Fatal(err)
	}
	s.run = cluster.Run{Now: func() units.Seconds { return age }}
	s.watch = newWatch(&s.poller, s.roster, recorded, age)
	return s
}

func TestEachStartAndEndIsToldOnce(t *testing.T) {
	s := newTestSite(t, past{"r1": at(10), "r2": at(10), "r3": at(10), "old": at(20)})
	var nodes []ctl.Node
	for _, name := range []string{"n1", "n2", "login"} {
		nodes = append(nodes, ctl.Node{Name: name, Partitions: []string{"main"}, State: "idle"})
	}
	job := func(id string, state ctl.State, start int) ctl.Job {
		return ctl.Job{ID: id, State: state, NodeList: "n1", Start: at(start), End: at(start + 5), Name: "a\nb"}
	}
	look := func(want string, missed []ctl.Job, listed ...ctl.Job) {
		t.Helper()
		_, events := s.digest(nodes, listed, missed, &scheduler.Access{Nodes: map[string]scheduler.NodeAccess{}})
		var news []string
		for _, event := range events {
			switch e := event.(type) {
			case scheduler.Foreign:
				news = append(news, fmt.Sprintf("+%s(%s)", e.Task.Job, e.Task.Name))
			case scheduler.ForeignEnded:
				news = append(news, fmt.Sprintf("%s=%s", e.Job, e.State))
			}
		}
		if got := strings.Join(news, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	elsewhere := job("5", ctl.Running, 900)
	elsewhere.NodeList = "login"

	// After a restart: one ran on, one ended and was forgotten, and one came and went.
	look("r2=killed +4(a b) 4=finished r3=lost", []ctl.Job{job("r2", ctl.Timeout, 10), job("4", ctl.Completed, 500)},
		job("r1", ctl.Running, 10), job("old", ctl.Completed, 20), job("before", ctl.Completed, -100), job("4", ctl.Completed, 500), elsewhere)
	look("+6(a b)", nil, job("r1", ctl.Completing, 10), job("4", ctl.Completed, 500), job("6", ctl.Running, 900), job("7", ctl.Pending, 2000))
	look("r1=failed 6=lost", nil, job("r1", ctl.Failed, 10), job("6", ctl.Pending, 2000))
	look("+6(a b)", nil, job("r1", ctl.Failed, 10), job("6", ctl.Running, 950))
	look("6=lost +6(a b)", nil, job("6", ctl.Running, 990))
}

func TestNodesHaveFeaturesAndSettingsAsAttributes(t *testing.T) {
	s := newTestSite(t, nil)
	node := ctl.Node{Name: "n1", Address: "10.0.0.1", Partitions: []string{"main*"}, Features: []string{"class=big", "ib"}, State: "idle"}
	_, events := s.roster.update([]ctl.Node{node})
	if up := events[0].(scheduler.NodeUp); fmt.Sprint(up.Attributes) != "map[class:big ib:true partition:main rack:r1]" || up.Class != "big" || up.Address != node.Address {
		t.Errorf("got %+v", up)
	}
	node.State = "down+not_responding"
	for _, want := range []int{1, 0} {
		if _, events = s.roster.update([]ctl.Node{node}); len(events) != want {
			t.Errorf("the node's death gives %v", events)
		}
	}
}

// BenchmarkPoll reads answers in the form that Slurm gives them, for 10,000 nodes and
// 100,000 running jobs, and finds the news. "first" has every job new, and "steady" none.
func BenchmarkPoll(b *testing.B) {
	const separator = "|ABCDEFGHIJKL|"
	var sinfo, squeue strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&sinfo, "n%d;n%[1]d;main*;mixed;40/24/0/64;256000;40000;gpu:a100:4(S:0-1);gpu:a100:1(IDX:0);rack=r%d,ib;\n", i, i/40)
	}
	for i := range 100_000 {
		fmt.Fprintf(&squeue, "%d;RUNNING;user%d;n%d;%d;%[4]d;NONE;1-00:00:00;cpu=4,mem=4000M,node=1,billing=4;name%[2]d;None;0;main;\n", i, i%500, i/10, at(10).Unix())
	}
	nodeRows, jobRows := strings.ReplaceAll(sinfo.String(), ";", separator), strings.ReplaceAll(squeue.String(), ";", separator)
	poll := func(s *Site, want int) {
		nodes, badNodes := ctl.ParseNodes(nodeRows, separator)
		jobs, badJobs := ctl.ParseJobs(jobRows, separator)
		if _, events := s.digest(nodes, jobs, nil, &scheduler.Access{}); len(events) != want || badNodes != nil || badJobs != nil {
			b.Fatal(len(events), badNodes, badJobs)
		}
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			poll(newTestSite(b, nil), 110_000)
		}
	})
	b.Run("steady", func(b *testing.B) {
		s := newTestSite(b, nil)
		poll(s, 110_000)
		for b.Loop() {
			poll(s, 0)
		}
	})
}
