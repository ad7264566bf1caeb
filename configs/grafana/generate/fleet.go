package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

// picked selects the chosen agents.
const picked = `{instance=~"$instance"}`

const zonesNest = "Each package, DRAM and GPU. Do not add them up: core, uncore and psys overlap the packages, and node contains all, with rest as the difference."

func fleetBoard() *board {
	return newBoard("rheostat-fleet", "Rheostat: the fleet").Refresh("10s").
		WithVariable(variable(prometheusSource, "instance", "Nodes", "label_values(rheostat_node_measured, instance)").
			Multi(true).IncludeAll(true).AllValue(".+").Sort(dashboard.VariableSortNaturalAsc)).
		WithPanel(now("Power", "watt", "sum(rheostat_node_power_watts"+picked+")")).
		WithPanel(now("Of which modelled", "watt", `sum(rheostat_node_power_watts{instance=~"$instance",source="model"}) or vector(0)`)).
		WithPanel(now("Energy in this window", "joule", "sum(increase(rheostat_node_energy_joules_total"+picked+"[$__range]))")).
		WithPanel(now("Nodes measured", "none", "sum(rheostat_node_measured"+picked+")")).
		WithPanel(now("Nodes silent", "none", "count(max_over_time(rheostat_node_measured"+picked+"[$__range]) unless rheostat_node_measured == 1) or vector(0)").
			Description("Agents seen in this window that now give no reading, or no answer.")).
		WithPanel(now("Nodes capped", "none", "count(rheostat_node_cap_watts"+picked+") or vector(0)")).
		WithPanel(graph("Fleet power", "watt",
			promQL("A", "{{source}}", "sum by (source) (rheostat_node_power_watts"+picked+")"),
			promQL("B", "idle", "sum(rheostat_node_idle_watts"+picked+")"),
			promQL("C", "maximum", "sum(rheostat_node_max_watts"+picked+")")).OverrideByQuery("B", dashed).OverrideByQuery("C", dashed)).
		WithPanel(graph("Where the power goes", "watt",
			promQL("A", "{{use}}", "sum by (use) (rate(rheostat_attributed_energy_joules_total"+picked+"[$__rate_interval]))"))).
		WithPanel(graph("Nodes and their caps", "watt",
			promQL("A", "{{instance}} ({{source}})", "rheostat_node_power_watts"+picked),
			promQL("B", "{{instance}} cap", "rheostat_node_cap_watts"+picked)).OverrideByQuery("B", dashed).Span(24)).
		WithPanel(graph("Zones", "watt",
			promQL("A", "{{zone}}", "sum by (zone) (rate(rheostat_zone_energy_joules_total"+picked+"[$__rate_interval]))")).
			Description(zonesNest)).
		WithPanel(graph("Watts advertised to tasks", "watt", promQL("A", "{{instance}}", "rheostat_node_advertised_watts"+picked))).
		WithPanel(graph("Share of time not measured", "percentunit", promQL("A", "{{instance}}", "rate(rheostat_gap_seconds_total"+picked+"[$__rate_interval])"))).
		WithPanel(graph("Time left on cap leases", "s", promQL("A", "{{instance}}", "rheostat_cap_lease_remaining_seconds"+picked)))
}

func promQL(ref, name, text string) query {
	return prometheus.NewDataqueryBuilder().RefId(ref).LegendFormat(name).Expr(text).Range()
}

func now(title, unit, text string) *stat.PanelBuilder {
	return figure(prometheusSource, title, unit, prometheus.NewDataqueryBuilder().RefId("A").Expr(text).Instant())
}

// graph's least interval is the scrape interval, which $__rate_interval builds on.
func graph(title, unit string, queries ...query) *timeseries.PanelBuilder {
	return chart(prometheusSource, title, unit, queries...).Interval("5s")
}
