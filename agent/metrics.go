package agent

import (
	"maps"
	"net/http"
	"slices"

	"github.com/rheostat-sched/rheostat/internal/httpapi/exposition"
)

func (a *Agent) serveMetrics(w http.ResponseWriter, r *http.Request) {
	a.sampleForScrape(r.Context())
	e := new(exposition.Page)
	a.mu.Lock()
	node := a.node()
	exposeEnergy(e, &a.history, string(node.Source))
	a.mu.Unlock()
	exposeNode(e, node)
	e.Send(w)
}

func exposeEnergy(e *exposition.Page, h *history, source string) {
	latest := h.latest()
	e.Begin("node_energy_joules_total", "counter", "Energy of all that is measured, counted once; an estimate if the source is model.")
	exposition.Add(e, "source", source, latest.Total)
	if latest.Watts > 0 {
		e.Begin("node_power_watts", "gauge", "Mean power in the latest sample; absent in a gap.")
		exposition.Add(e, "source", source, latest.Watts)
	}
	if len(h.zones) > 0 {
		e.Begin("zone_energy_joules_total", "counter", "Energy of each zone. Core, uncore and psys overlap the packages, and node contains all.")
	}
	for _, zone := range slices.Sorted(maps.Keys(h.zones)) {
		exposition.Add(e, "zone", zone, h.zones[zone])
	}
	e.Begin("attributed_energy_joules_total", "counter", "The node's energy by what it went to.")
	exposition.Add(e, "use", "idle", h.idle)
	exposition.Add(e, "use", "tasks", h.tasks)
	exposition.Add(e, "use", "other", h.other)
	e.Begin("gap_seconds_total", "counter", "Time for which power is unknown.")
	exposition.Add(e, "", "", h.unmeasured)
	e.Flag("node_measured", "1 if the latest sample has a reading.", latest.Watts > 0)
	e.Flag("node_throttled", "1 if the cap held a part down in the latest sample.", latest.Throttled)
}

func exposeNode(e *exposition.Page, node Node) {
	exposition.Known(e, "node_idle_watts", "Power at idle.", node.Idle)
	exposition.Known(e, "node_max_watts", "Power at full load.", node.Max)
	exposition.Known(e, "node_advertised_watts", "Watts that the node has for tasks.", node.Watts)
	exposition.Known(e, "node_offered_watts", "Watts that the node's Mesos agent offers.", node.Offered)
	e.Flag("node_can_cap", "1 if the node's power can be capped.", node.CanCap)
	if limited := slices.DeleteFunc(node.Boards, func(b Board) bool { return b.Limit == 0 }); len(limited) > 0 {
		e.Begin("zone_limit_watts", "gauge", "Each GPU's power limit.")
		for _, b := range limited {
			exposition.Add(e, "zone", b.Zone, b.Limit)
		}
	}
	if node.Cap != nil {
		exposition.Known(e, "node_cap_watts", "The cap in force.", node.Cap.Watts)
		exposition.Gauge(e, "cap_lease_remaining_seconds", "Time until the cap's lease lapses.", node.Cap.Remaining)
	}
}
