package configs

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

const oneGroup = "nodes:\n  - {name: a, count: 4, class: A, cpu: 32, ram: 128GiB, idle_watts: 60, max_watts: 260"

const clusterFile = oneGroup + `, attributes: {Rack: R1}, reserved: [{role: lab, cpu: 8}], joins: 1m}
roles: [{name: lab, quota: {watts: 1kW}}]
fairness_excluded: [watts]
neighbours: [{name: spark, cpu: 2, ram: 512, watts: 30, duration: 5m}]
faults:
  - {at: 1h, kind: node-resize, node: a-4, cpu: 16}
  - {at: 2h, kind: master_failover, for: 10s}
`

func TestAClusterFileGetsItsDefaults(t *testing.T) {
	got, err := ReadCluster(write(t, "c.yaml", clusterFile))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got, Cluster{
		Nodes: []NodeGroup{{
			Name: "a", Count: 4, Class: "A", CPU: 32, RAM: 131072, Attributes: map[string]string{"Rack": "R1", "class": "A"},
			IdleWatts: 60, MaxWatts: 260, MinWatts: 120, CanCap: true, Speed: 1,
			Reserved: []Reservation{{"lab", Amounts{CPU: 8}}}, Joins: 60,
		}},
		AllocationInterval: 1, SampleInterval: 1, CapDelay: 0.1,
		Roles:            []Role{{"lab", 1, Amounts{Watts: 1000}}},
		FairnessExcluded: []string{"watts"},
		Neighbours: []Neighbour{{
			Name: "spark", Role: "*", Amounts: Amounts{CPU: 2, RAM: 512, Watts: 30}, Draw: new(units.Watts(30)), Duration: 300, Count: 1,
		}},
		Faults: []Fault{{At: 3600, Kind: NodeResize, Node: "a-4", Amounts: Amounts{CPU: 16}}, {At: 7200, Kind: MasterFailover, For: 10}},
	})
}

func TestMistakesInAClusterFile(t *testing.T) {
	for text, want := range map[string]string{
		"":                              "c.yaml: nodes is missing",
		"nodes: []":                     "there are 0 nodes",
		"nodes:\n- {name: a, cpu: 1}":   "c.yaml:2: nodes: entry 1: ram is missing",
		oneGroup + ", cancap: false}":   `did you mean "can_cap"?`,
		oneGroup + ",\n min_watts: 50}": "c.yaml:3: nodes: entry 1: min_watts: 50 W must be above idle_watts",
		oneGroup + ", sleep: {watts: 60, boot: 1m}}":                                   "sleep.watts: 60 W must be below idle_watts",
		oneGroup + ", sleep: {watts: 9}}":                                              "sleep.boot: is missing",
		oneGroup + ", sleep: {watts: 9, boot: 1m, boot_watts: 300}}":                   "must be at most max_watts",
		oneGroup + ", sleep: {watts: 9, boot: 1m, shutdown_watts: 5}}":                 "must be at least sleep.watts",
		oneGroup + ", reserved: [{role: r, cpu: 33}]}":                                 "more than the node has",
		oneGroup + "}\nfaults: [{at: 1, kind: partition, node: a-5}]":                  `there is no node "a-5"`,
		oneGroup + "}\nfaults: [{at: 1, kind: foreign_load, node: a-1}]":               "add watts",
		oneGroup + "}\nfaults: [{at: 1, kind: node_crush}]":                            `did you mean "node_crash"?`,
		oneGroup + "}\n  - {name: a, cpu: 1, ram: 1, idle_watts: 1, max_watts: 2}":     `two entries are called "a"`,
		"nodes: [{name: a, count: 1e9, cpu: 1, ram: 1, idle_watts: 1, max_watts: 10}]": "give at most 1000000",
	} {
		_, err := ReadCluster(write(t, "c.yaml", text))
		wantError(t, err, want)
	}
}

func TestPublishedClustersAreRead(t *testing.T) {
	for name, canCap := range map[string]bool{
		"emmy-nodes": true, "emmy-nodes-nocap": false, "cresco-nodes": true, "cresco-nodes-nocap": false,
	} {
		cluster, err := ReadCluster(testenv.Shared(t, "workloads/"+name+".yaml"))
		if err != nil || cluster.Nodes[0].CanCap != canCap {
			t.Errorf("%s: %+v, %v", name, cluster, err)
		}
	}
}
