package server

import (
	"maps"
	"net/http"
	"runtime/metrics"
	"slices"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/httpapi/exposition"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

func (s *Server) metrics(w http.ResponseWriter, r *http.Request) {
	p := new(exposition.Page)
	problem, err := s.call(r, func(core *scheduler.Core, _ units.Seconds) error {
		status := s.figures(core)
		exposeWork(p, status, s.index.Ended)
		exposePower(p, status)
		exposeUse(p, s.power, status)
		exposeBills(p, s.power)
		return nil
	})
	if err != nil {
		refuse(w, err)
		return
	}
	p.Flag("journal_writable", "1 unless launches are paused because the journal cannot be written.", problem == "")
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	exposition.Gauge(p, "server_live_heap_bytes", "Memory in use at the last garbage collection.", heap[0].Value.Uint64())
	p.Send(w)
}

func exposeWork(p *exposition.Page, status client.Status, ended map[string]int) {
	byState := func(counts map[string]int) {
		for _, state := range slices.Sorted(maps.Keys(counts)) {
			exposition.Add(p, "state", state, counts[state])
		}
	}
	c := status.Counts
	p.Begin("tasks", "gauge", "Tasks that have not ended.")
	byState(map[string]int{"future": c.Future, "waiting": c.Waiting, "running": c.Running})
	p.Begin("tasks_ended_total", "counter", "Tasks that have ended, by their last attempt.")
	byState(map[string]int{"finished": c.Finished, "failed": c.Failed, "killed": c.Killed, "lost": c.Lost, "unscheduled": c.Unscheduled})
	exposition.Gauge(p, "jobs_open", "Jobs that are not done.", status.Open)
	p.Begin("jobs_ended_total", "counter", "Jobs that are done.")
	for _, state := range []client.State{client.Failed, client.Finished, client.Killed} {
		exposition.Add(p, "state", string(state), ended[string(state)])
	}
	p.Begin("policy_info", "gauge", "The placement policy.")
	exposition.Add(p, "policy", status.Policy, 1)
}

func exposePower(p *exposition.Page, status client.Status) {
	p.Begin("capper_info", "gauge", "The capper.")
	exposition.Add(p, "capper", status.Capper, 1)
	exposition.Gauge(p, "nodes", "The run's nodes.", status.Nodes)
	exposition.Gauge(p, "nodes_measured", "Nodes whose power is known at present.", status.Measured)
	p.Begin("nodes_off", "gauge", "Nodes that are not awake.")
	for _, state := range []scheduler.NodeState{scheduler.ShuttingDown, scheduler.Asleep, scheduler.Booting, scheduler.SetAside} {
		exposition.Add(p, "state", string(state), len(status.Off[state]))
	}
	exposition.Known(p, "cluster_power_watts", "Latest power of the measured nodes; absent if there are none.", status.Watts)
	p.Flag("cluster_power_modelled", "1 if any of that power is an estimate.", status.Modelled)
	exposition.Known(p, "budget_watts", "The cluster's budget; absent if there is none.", *status.Budget)
}

func exposeUse(p *exposition.Page, w *power, status client.Status) {
	p.Begin("cluster_energy_joules_total", "counter", "Energy of the measured nodes, idle included.")
	exposition.Add(p, "", "", w.joules)
	p.Begin("over_budget_seconds_total", "counter", "Seconds in which the cluster's mean power was above its budget.")
	exposition.Add(p, "", "", w.budget("").over)
	p.Flag("over_budget", "1 while the latest readings exceed any budget.", len(status.Overruns) > 0)
	p.Begin("node_cap_watts", "gauge", "The cap of each node that has one.")
	for _, node := range slices.Sorted(maps.Keys(w.latest)) {
		if watts := w.latest[node].Cap; watts > 0 {
			exposition.Add(p, "node", node, watts)
		}
	}
	groups := slices.Sorted(maps.Keys(status.Groups))
	p.Begin("group_over_budget_seconds_total", "counter", "Seconds in which a group's mean power was above its budget.")
	for _, name := range groups {
		exposition.Add(p, "group", name, w.budget(name).over)
	}
	groups = slices.DeleteFunc(groups, func(name string) bool { return status.Groups[name] == 0 })
	p.Begin("group_budget_watts", "gauge", "The budget of each group that has one.")
	for _, name := range groups {
		exposition.Add(p, "group", name, status.Groups[name])
	}
	p.Begin("group_power_watts", "gauge", "Latest power of those groups' measured nodes; absent if there are none.")
	for _, name := range groups {
		if watts := w.draw(name); watts > 0 {
			exposition.Add(p, "group", name, watts)
		}
	}
}
