package main

import (
	"fmt"

	"github.com/grafana/grafana-foundation-sdk/go/bargauge"
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/xychart"
)

func compareBoard() *board {
	return newBoard("rheostat-compare", "Rheostat: runs compared").Timepicker(dashboard.NewTimePickerBuilder().Hidden(true)).
		WithVariable(variable(influxSource, "run", "Runs", newestFirst).Multi(true)).
		WithVariable(dashboard.NewCustomVariableBuilder("step").Label("Resolution").Values(dashboard.StringOrMap{String: new("1s,10s,1m,10m")})).
		WithPanel(overlay()).
		WithPanel(ranking("Makespan", "s", "makespan_s")).
		WithPanel(ranking("Energy", "joule", "energy_j")).
		WithPanel(ranking("Peak power", "watt", "peak_w")).
		WithPanel(ranking("CO₂", "massg", "co2_g").Span(12)).
		WithPanel(ranking("Cost", "none", "cost").Span(12)).
		WithPanel(runList(`SELECT "id", "policy", "capper", "power", "makespan_s", "energy_j", "mean_w", "peak_w", "seconds_over_budget", ` +
			`"wait_mean_s", "tasks", "tasks_finished", "coverage", "co2_g", "cost", "currency", "start_ms", "end_ms" FROM "run" WHERE ` + ofRun))
}

// overlay plots against a field, since InfluxQL cannot shift time.
func overlay() *xychart.PanelBuilder {
	byName := func(name string) *xychart.MatcherConfigBuilder {
		return xychart.NewMatcherConfigBuilder().Id("byName").Options(name)
	}
	type partition struct {
		Fields []string `json:"fields"`
	}
	return xychart.NewPanelBuilder().Title("Cluster power from each run's start").Datasource(influxSource).Span(24).Height(14).
		WithTarget(rows("A", `SELECT min("e") AS "elapsed", sum("w") AS "watts" FROM (SELECT min("elapsed_s") AS "e", `+meanWatts+` AS "w" FROM "node_power" `+
			`WHERE `+ofRun+` AND "source" <> 'sim' GROUP BY time($step), "policy", "run", "node" fill(none)) GROUP BY time($step), "policy", "run" fill(none)`)).
		WithTarget(rows("B", `SELECT "elapsed_s" AS "elapsed", "watts" FROM "cluster_power" WHERE `+ofRun+` GROUP BY "policy", "run"`)).
		Description("The power column of the table below says whether a run was measured, modelled or simulated.").
		WithTransformation(dashboard.DataTransformerConfig{Id: "merge", Options: struct{}{}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "partitionByValues", Options: partition{[]string{"policy", "run"}}}).
		Mapping(xychart.SeriesMappingAuto).Show(xychart.XYShowModeLines).Legend(legend()).Tooltip(tooltip(common.TooltipDisplayModeSingle)).
		Series([]cog.Builder[xychart.XYSeriesConfig]{xychart.NewXYSeriesConfigBuilder().
			X(xychart.NewXychartXYSeriesConfigXBuilder().Matcher(byName("elapsed"))).
			Y(xychart.NewXychartXYSeriesConfigYBuilder().Matcher(byName("watts")))}).
		Unit("watt").OverrideByName("elapsed", unit("s"))
}

func ranking(title, unit, field string) *bargauge.PanelBuilder {
	return bargauge.NewPanelBuilder().Title(title).Datasource(influxSource).Unit(unit).Min(0).Span(8).Height(8).
		WithTarget(series("A", "$tag_policy, $tag_run", fmt.Sprintf(`SELECT %q FROM "run" WHERE %s GROUP BY "policy", "run"`, field, ofRun))).
		Orientation(common.VizOrientationHorizontal).DisplayMode(common.BarGaugeDisplayModeBasic).ReduceOptions(lastValue()).
		ColorScheme(dashboard.NewFieldColorBuilder().Mode(dashboard.FieldColorModeIdPaletteClassic))
}
