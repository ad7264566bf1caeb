package main

import (
	"fmt"
	"strconv"

	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/statetimeline"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	newestFirst = `SELECT "id" FROM "run" ORDER BY time DESC LIMIT 500`
	ofRun       = `"run" =~ /^${run:regex}$/`
	onNodes     = ofRun + ` AND "node" =~ /^${node:regex}$/`
	// meanWatts is weighted by time.
	meanWatts = `sum("joules") / sum("seconds")`
)

func runBoard() *board {
	return newBoard("rheostat-run", "Rheostat: a run").Refresh("5s").
		WithVariable(variable(influxSource, "run", "Run", newestFirst)).
		WithVariable(variable(influxSource, "node", "Nodes", `SHOW TAG VALUES WITH KEY = "node" WHERE `+ofRun).
			Multi(true).IncludeAll(true).AllValue(".*").Sort(dashboard.VariableSortNaturalAsc)).
		Annotation(annotation("Launches", "blue", `SELECT "task_id" AS "text" FROM "task" WHERE `+onNodes+` AND "state" = 'launched'`)).
		Annotation(annotation("Cap actions", "orange", `SELECT "text" FROM "event" WHERE `+onNodes+` AND "kind" =~ /^cap(_failed)?$/`)).
		Annotation(annotation("Other events", "purple", `SELECT "text" FROM "event" WHERE `+ofRun+` AND "kind" !~ /^cap(_failed)?$/`)).
		WithPanel(freshness()).
		WithPanel(figure(influxSource, "Newest power sample", "dateTimeFromNow", series("A", "", `SELECT last("until_ms") FROM "node_power" WHERE `+ofRun))).
		WithPanel(figure(influxSource, "Power source", "none", series("A", "$tag_source", `SELECT last("watts") FROM "node_power" WHERE `+ofRun+` GROUP BY "source"`)).
			TextMode(common.BigValueTextModeName).Description("model is estimated from CPU use, declared is for a node that is off, and sim is simulated. All others are measured.")).
		WithPanel(outcome("Makespan", "s", "makespan_s")).
		WithPanel(outcome("Energy", "joule", "energy_j")).
		WithPanel(outcome("Time over budget", "s", "seconds_over_budget")).
		WithPanel(clusterPower()).
		WithPanel(nodePower()).
		WithPanel(timeline()).
		WithPanel(bill("CO₂", "massg", "co2_g")).
		WithPanel(gridChart("Carbon intensity (g per kWh)", "carbon")).
		WithPanel(bill("Cost", "none", "cost")).
		WithPanel(gridChart("Price per kWh", "price")).
		WithPanel(nodeStates()).
		WithPanel(chart(influxSource, "Queue", "none", series("A", "$col", levels{"queue", ofRun, `"run"`, []string{"waiting", "running"}}.filled()))).
		WithPanel(chart(influxSource, "Nodes measured", "none", series("A", "nodes", overNodes(`count("w")`, ofRun))).
			Description("A dip here is a gap in the data, and a dip in cluster power at the same time is not a saving.")).
		WithPanel(chart(influxSource, "Zones", "watt", series("A", "$tag_node $tag_zone",
			`SELECT mean("watts") FROM "zone_power" WHERE `+onNodes+` AND $timeFilter GROUP BY time($__interval), "node", "zone" fill(none)`)).Description(zonesNest)).
		WithPanel(list("Energy above idle of the latest tasks",
			`SELECT "task_id", "attempt", "node", "joules", "co2_g", "cost" FROM "task_energy" WHERE `+onNodes+` AND $timeFilter ORDER BY time DESC LIMIT 200`).
			Span(12).Height(9).OverrideByName("joules", unit("joule"))).
		WithPanel(runList(`SELECT "id", "policy", "capper", "master", "power", "start_ms", "end_ms" FROM "run" ORDER BY time DESC LIMIT 100`))
}

func annotation(name, colour, text string) *dashboard.AnnotationQueryBuilder {
	return dashboard.NewAnnotationQueryBuilder().Name(name).Datasource(influxSource).Enable(true).IconColor(colour).
		Target(variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
			"refId": "A", "rawQuery": true, "fromAnnotations": true, "textColumn": "text",
			"query": text + ` AND $timeFilter ORDER BY time DESC LIMIT 300`,
		}))
}

func freshness() *stat.PanelBuilder {
	return figure(influxSource, "Data", "none",
		series("A", "", `SELECT last("watts") * 0 + 1 FROM "node_power" WHERE `+ofRun+` AND "source" <> 'sim' AND time > now() - 15s`),
		series("B", "", `SELECT count("end_ms") * 2 FROM "run" WHERE `+ofRun)).
		Description("Stale: the run has not ended, and no power sample has come for 15 seconds.").
		NoValue("STALE").TextMode(common.BigValueTextModeValue).ColorMode(common.BigValueColorModeBackground).
		Thresholds(dashboard.NewThresholdsConfigBuilder().Mode(dashboard.ThresholdsModeAbsolute).Steps([]dashboard.Threshold{{Color: "red"}})).
		Mappings(mapping(map[string]dashboard.ValueMappingResult{"1": shown("live", "green"), "2": shown("ended", "blue")}))
}

// outcome shows a figure of summary.json.
func outcome(title, unit, field string) *stat.PanelBuilder {
	return figure(influxSource, title, unit, series("A", "$col", fmt.Sprintf(`SELECT %q FROM "run" WHERE %s`, field, ofRun))).NoValue("not ended")
}

func bill(title, unit, field string) *stat.PanelBuilder {
	return outcome(title, unit, field).Height(9).NoValue("unknown").
		Description("Of the run's energy, once it has ended, if it has a series that covers all of it. Cost is in the series' currency.")
}

// gridChart has no least value, since prices may be negative.
func gridChart(title, signal string) *timeseries.PanelBuilder {
	query := series("A", signal, levels{"grid", ofRun + ` AND "signal" = '` + signal + `'`, `"run"`, []string{"per_kwh", "known"}}.while("known"))
	return signedChart(influxSource, title, "none", query).Span(8)
}

// overNodes aggregates each real node's mean watts, "w", in each window.
func overNodes(aggregate, where string) string {
	return fmt.Sprintf(`SELECT %s FROM (SELECT %s AS "w" FROM "node_power" WHERE %s AND "source" <> 'sim' AND $timeFilter `+
		`GROUP BY time($__interval), "node" fill(none)) WHERE $timeFilter GROUP BY time($__interval) fill(null)`, aggregate, meanWatts, where)
}

// limits draws each limit from when it was set until it was lifted, which is
// stored as 0.
func limits(measurement, tag, where string) string {
	return levels{measurement, where, strconv.Quote(tag), []string{"watts"}}.while("watts")
}

func clusterPower() *timeseries.PanelBuilder {
	return chart(influxSource, "Cluster power and budget", "watt",
		series("A", "cluster", overNodes(`sum("w")`, ofRun)),
		series("B", "of which modelled", overNodes(`sum("w")`, ofRun+` AND "source" = 'model'`)),
		series("C", "cluster (simulated)", levels{"cluster_power", ofRun, `"run"`, []string{"watts"}}.changes()),
		series("D", "budget: $tag_budget", limits("budget", "budget", ofRun))).
		Description("The newest second of a live run may lack nodes that have yet to report.").
		Span(24).OverrideByQuery("D", append(properties{{Id: "color", Value: dashboard.FieldColor{Mode: dashboard.FieldColorModeIdFixed, FixedColor: new("red")}}}, dashed...))
}

func nodePower() *timeseries.PanelBuilder {
	return chart(influxSource, "Nodes and their caps", "watt",
		series("A", "$tag_node ($tag_source)", `SELECT `+meanWatts+` FROM "node_power" WHERE `+onNodes+` AND "source" <> 'sim' AND $timeFilter GROUP BY time($__interval), "node", "source" fill(null)`),
		series("B", "$tag_node (simulated)", levels{"node_power", onNodes + ` AND "source" = 'sim'`, `"node"`, []string{"watts", "measured"}}.while("measured")),
		series("C", "$tag_node cap", limits("cap", "node", onNodes))).
		Span(24).OverrideByQuery("C", dashed)
}

func timeline() *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().Title("Tasks").Datasource(influxSource).Span(24).Height(12).
		WithTarget(series("A", "$tag_node #$tag_slot", levels{"slot", onNodes, `"node", "slot"`, []string{"task_name"}}.changes())).
		Description("A row for each task that a node ran at once.").
		MergeValues(false).ShowValue(common.VisibilityModeAuto).PerPage(40).Legend(legend()).Tooltip(tooltip(common.TooltipDisplayModeSingle)).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic)).
		Mappings([]dashboard.ValueMapping{{SpecialValueMap: &dashboard.SpecialValueMap{
			Type:    dashboard.MappingTypeSpecialValue,
			Options: dashboard.DashboardSpecialValueMapOptions{Match: dashboard.SpecialValueMatchEmpty, Result: shown(" ", "transparent")},
		}}})
}

func nodeStates() *statetimeline.PanelBuilder {
	return statetimeline.NewPanelBuilder().Title("Sleep").Datasource(influxSource).Span(24).Height(8).
		WithTarget(series("A", "$tag_node", levels{"node_state", onNodes, `"node"`, []string{"state"}}.changes())).
		Description("A row for each node that has been switched off.").NoValue("no node has slept").
		PerPage(40).Legend(legend()).Tooltip(tooltip(common.TooltipDisplayModeSingle)).
		Mappings(mapping(map[string]dashboard.ValueMappingResult{
			"awake": shown("awake", "green"), "shutting down": shown("shutting down", "purple"), "asleep": shown("asleep", "blue"),
			"booting": shown("booting", "yellow"), "set aside": shown("set aside", "red"),
		}))
}

// runList links each run to the run dashboard, at the run's own time.
func runList(text string) *table.PanelBuilder {
	link := dashboard.DashboardLink{
		Title: "Show this run", Type: dashboard.DashboardLinkTypeLink, Tags: []string{},
		Url: new("/d/rheostat-run?var-run=${__data.fields.id}&from=${__data.fields.start_ms}&to=${__data.fields.end_ms}"),
	}
	return list("Runs", text).
		OverrideByName("id", properties{{Id: "links", Value: []dashboard.DashboardLink{link}}}).
		OverrideByRegexp(".*_ms", append(unit("none"), properties{{Id: "decimals", Value: 0}, {Id: "custom.hidden", Value: true}}...))
}
