package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

type (
	board      = dashboard.DashboardBuilder //nolint:staticcheck // Its successor's files do not load in Grafana 11.
	query      = cog.Builder[variants.Dataquery]
	properties = []dashboard.DynamicConfigValue
)

// The ids are those in provisioning/datasources.
var (
	influxSource     = common.DataSourceRef{Type: new("influxdb"), Uid: new("rheostat-influxdb")}
	prometheusSource = common.DataSourceRef{Type: new("prometheus"), Uid: new("rheostat-prometheus")}
)

func newBoard(uid, title string) *board {
	b := dashboard.NewDashboardBuilder(title) //nolint:staticcheck // As for board.
	return b.Uid(uid).Tags([]string{"rheostat"}).Tooltip(dashboard.DashboardCursorSyncCrosshair).Time("now-1h", "now").
		Link(dashboard.NewDashboardLinkBuilder("Rheostat").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{"rheostat"}))
}

// The SDK has no type for InfluxDB's queries.
func influxQL(ref, format, alias, text string) query {
	return variants.NewUnknownDataqueryBuilderFromObject(variants.UnknownDataquery{
		"refId": ref, "rawQuery": true, "resultFormat": format, "alias": alias, "query": text,
	})
}

func series(ref, alias, text string) query { return influxQL(ref, "time_series", alias, text) }

func rows(ref, text string) query { return influxQL(ref, "table", "", text) }

func variable(source common.DataSourceRef, name, label, text string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Datasource(source).
		Query(dashboard.StringOrMap{String: &text}).Refresh(dashboard.VariableRefreshOnDashboardLoad).Sort(dashboard.VariableSortDisabled)
}

// chart draws levels that hold until the next point, and leaves gaps open.
func chart(source common.DataSourceRef, title, unit string, queries ...query) *timeseries.PanelBuilder {
	return signedChart(source, title, unit, queries...).Min(0)
}

func signedChart(source common.DataSourceRef, title, unit string, queries ...query) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Datasource(source).Targets(queries).Unit(unit).
		Span(12).Height(9).Interval("1s").LineInterpolation(common.LineInterpolationStepAfter).ShowPoints(common.VisibilityModeNever).
		Legend(legend()).Tooltip(tooltip(common.TooltipDisplayModeMulti))
}

func tooltip(mode common.TooltipDisplayMode) *common.VizTooltipOptionsBuilder {
	return common.NewVizTooltipOptionsBuilder().Mode(mode).Sort(common.SortOrderDescending)
}

func legend() *common.VizLegendOptionsBuilder {
	return common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)
}

func figure(source common.DataSourceRef, title, unit string, queries ...query) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Datasource(source).Targets(queries).Unit(unit).Span(4).Height(4).
		GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeNone).Orientation(common.VizOrientationAuto).ReduceOptions(lastValue())
}

func lastValue() *common.ReduceDataOptionsBuilder {
	return common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})
}

func list(title, text string) *table.PanelBuilder {
	return table.NewPanelBuilder().Title(title).Datasource(influxSource).WithTarget(rows("A", text)).Span(24).Height(8).
		Footer(common.NewTableFooterOptionsBuilder().Show(false).Reducer([]string{}))
}

var dashed = properties{{Id: "custom.lineStyle", Value: common.LineStyle{Fill: new(common.LineStyleFillDash), Dash: []float64{10, 10}}}}

func unit(name string) properties { return properties{{Id: "unit", Value: name}} }

func mapping(results map[string]dashboard.ValueMappingResult) []dashboard.ValueMapping {
	return []dashboard.ValueMapping{{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: results}}}
}

func shown(text, colour string) dashboard.ValueMappingResult {
	return dashboard.ValueMappingResult{Text: &text, Color: &colour}
}
