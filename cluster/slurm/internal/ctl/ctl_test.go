package ctl

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// answer gives rows as Slurm 22.05 printed them the separator "<>".
func answer(rows string) string { return strings.ReplaceAll(rows, ";", "<>") }

func TestJobs(t *testing.T) {
	jobs, err := ParseJobs(answer(`7;RUNNING;root;n[1-2];1798328971;1798328972;NONE;1-02:03:04;cpu=4,mem=1.50G,node=2,billing=1,gres/gpu=2,gres/gpu:a100=2;gpu;None;1;main;
10;PENDING;nobody;;1798328971;N/A;N/A;UNLIMITED;cpu=1,mem=100M;a|b
9|RUNNING|root;ReqNodeNotAvail, UnavailableNodes:n2;0;main,gpu;
5;CANCELLED by 65534;nobody;n2;1;2;3;365-00:00:00;;;None;0;main;
`), "<>")
	if err != nil || len(jobs) != 3 {
		t.Fatal(jobs, err)
	}
	want := Job{
		ID: "7", State: Running, User: "root", NodeList: "n[1-2]", Submit: time.Unix(1798328971, 0), Start: time.Unix(1798328972, 0), Limit: 93784,
		Holds: units.Resources{CPU: 4000, RAM: 1536_000, GPUs: 2000}, Name: "gpu", Reason: "None", Partition: "main", Restarts: 1,
	}
	if jobs[0] != want {
		t.Errorf("got %+v, want %+v", jobs[0], want)
	}
	if j := jobs[1]; j.Name != "a|b\n9|RUNNING|root" || !j.Start.IsZero() || j.Limit != 0 {
		t.Errorf("got %+v", j)
	}
	if j := jobs[2]; j.State != Cancelled || j.Limit != 0 {
		t.Errorf("got %+v", j)
	}
	for _, broken := range []string{"  1  main  wrap\n", "7;RUNNING;\n", "7;RUNNING;;;;;;;;;;;;;\n"} {
		if _, err := ParseJobs(answer(broken), "<>"); err == nil {
			t.Errorf("%q was read", broken)
		}
	}
}

func TestNodes(t *testing.T) {
	nodes, err := ParseNodes(answer(`n1;10.0.0.1;main*;mixed+drain;6/2/0/8;8000;600;gpu:a100:2(S:0,1),gpu:t4:1,mps:100;gpu:(null):2(IDX:0,1),mps:0;rack=r1,ib;
n1;10.0.0.1;gpu;mixed+drain;6/2/0/8;8000;600;gpu:2;gpu:2;rack=r1,ib;
n2;n2;main*;down+powered_down+not_responding;0/0/8/8;1;0;(null);gpu:0;(null);
`), "<>")
	if got := fmt.Sprint(nodes, err); got != "[{n1 10.0.0.1 [main* gpu] [rack=r1 ib] mixed+drain {8 8000 3 0} {6 600 2 0}} {n2 n2 [main*] [] down+powered_down+not_responding {8 1 0 0} {0 0 0 0}}] <nil>" {
		t.Fatal(got)
	}
	if !nodes[0].Barred() || nodes[0].Dead() || !nodes[1].Dead() {
		t.Error("the states are misread")
	}
}

func TestAHostListStandsForItsNames(t *testing.T) {
	names := strings.Fields("n8 n9 n10 n012 n013 head r1-1 r1-2 r2-3 n099 n100")
	if list := HostList(names); list != "n[8-10],n[012-013],head,r1-[1-2],r2-3,n[099-100]" || !slices.Equal(Hosts(list), names) {
		t.Errorf("%s stands for %v", list, Hosts(list))
	}
}
