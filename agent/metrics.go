package agent

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

// exposition is a page in Prometheus's text format. Writing it takes a few lines,
// where the client library would cost a good part of the agent's memory.
type exposition struct {
	bytes.Buffer
	family string
}

func (e *exposition) begin(name, kind, help string) {
	e.family = "rheostat_" + name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.family, help, kind)
}

// add writes a value of the current family, with one label if label is not empty.
// Labels hold only the names of sources and zones, which need no escaping.
func add[T ~float64](e *exposition, label, name string, value T) {
	e.WriteString(e.family)
	if label != "" {
		fmt.Fprintf(e, "{%s=%q}", label, name)
	}
	e.WriteString(" " + strconv.FormatFloat(float64(value), 'f', -1, 64) + "\n")
}

func gauge[T ~float64](e *exposition, name, help string, value T) {
	e.begin(name, "gauge", help)
	add(e, "", "", value)
}

// known leaves out a figure that is 0, which means unknown or none.
func known[T ~float64](e *exposition, name, help string, value T) {
	if value != 0 {
		gauge(e, name, help, value)
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (a *Agent) serveMetrics(w http.ResponseWriter, r *http.Request) {
	a.sampleForScrape(r.Context())
	var e exposition
	a.mu.Lock()
	node := a.node()
	e.energy(&a.history, string(node.Source))
	a.mu.Unlock()
	e.node(node)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = e.WriteTo(w) // The caller has gone.
}

func (e *exposition) energy(h *history, source string) {
	latest := h.latest()
	e.begin("node_energy_joules_total", "counter", "Energy of the packages and DRAM; an estimate if the source is model.")
	add(e, "source", source, latest.Total)
	if latest.Watts > 0 {
		e.begin("node_power_watts", "gauge", "Mean power in the latest sample; absent in a gap.")
		add(e, "source", source, latest.Watts)
	}
	if len(h.zones) > 0 {
		e.begin("zone_energy_joules_total", "counter", "Energy of each zone. Core, uncore and psys overlap the packages.")
	}
	for _, zone := range slices.Sorted(maps.Keys(h.zones)) {
		add(e, "zone", zone, h.zones[zone])
	}
	e.begin("attributed_energy_joules_total", "counter", "The node's energy by what it went to.")
	add(e, "use", "idle", h.idle)
	add(e, "use", "tasks", h.tasks)
	add(e, "use", "other", h.other)
	e.begin("gap_seconds_total", "counter", "Time for which power is unknown.")
	add(e, "", "", h.unmeasured)
	gauge(e, "node_measured", "1 if the latest sample has a reading.", flag(latest.Watts > 0))
	gauge(e, "node_throttled", "1 if the cap held a package down in the latest sample.", flag(latest.Throttled))
}

func (e *exposition) node(node Node) {
	known(e, "node_idle_watts", "Power at idle.", node.Idle)
	known(e, "node_max_watts", "Power at full load.", node.Max)
	known(e, "node_advertised_watts", "Watts that the node has for tasks.", node.Watts)
	known(e, "node_offered_watts", "Watts that the node's Mesos agent offers.", node.Offered)
	gauge(e, "node_can_cap", "1 if the node's power can be capped.", flag(node.CanCap))
	if node.Cap != nil {
		known(e, "node_cap_watts", "The cap in force.", node.Cap.Watts)
		gauge(e, "cap_lease_remaining_seconds", "Time until the cap's lease lapses.", node.Cap.Remaining)
	}
}
