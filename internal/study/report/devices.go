package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// scopes returns what the nodes' watts cover, in words.
func (v *runView) scopes() (scopes []string) {
	for _, node := range v.nodes {
		if node.Meter != nil && node.Meter.Scope() != "" && !slices.Contains(scopes, node.Meter.Scope()) {
			scopes = append(scopes, node.Meter.Scope())
		}
	}
	return scopes
}

// maxDevices is enough for a few racks of GPU servers.
const maxDevices = 500

type deviceKey struct{ node, zone string }

type deviceUse struct {
	joules  units.Joules
	seconds units.Seconds
	peak    float64
}

// devices has no title unless more than processors were measured.
func (v *runView) devices() page.Section {
	if v.Dir == "" || v.Meta.Simulated() || !slices.ContainsFunc(v.nodes, func(n logs.Node) bool {
		return n.Meter != nil && (slices.Contains(n.Meter.Domains, scheduler.DomainGPU) || slices.Contains(n.Meter.Domains, scheduler.DomainNode))
	}) {
		return page.Section{}
	}
	section := page.Section{Title: "Devices"}
	uses := map[deviceKey]deviceUse{}
	err := logs.ReadDetails(v.Dir, func(node string, d logs.Detail) {
		// Of what is under a package, only DRAM is not part of it.
		_, within, nested := strings.Cut(d.Instance, "/")
		length := min(d.End, v.to) - max(d.Start, v.from)
		if d.Name == "zone_watts" && length > 0 && d.Instance != "psys" && (!nested || within == "dram") {
			use := uses[deviceKey{node, d.Instance}]
			uses[deviceKey{node, d.Instance}] = deviceUse{use.joules + units.Watts(d.Value).Over(length), use.seconds + length, max(use.peak, d.Value)}
		}
	})
	if err != nil {
		section.Notes = []string{err.Error()}
		return section
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(uses)), func(k deviceKey) bool { return k.zone == scheduler.DomainNode }) {
		section.Notes = []string{`"node" is the whole node's meter, and contains the others. "rest" is what they leave out, such as fans, disks and the supplies' losses.`}
	}
	table := page.Table{Head: []page.Cell{{Text: "Node"}, {Text: "Device"}, {Text: "Energy", Number: true}, {Text: "Mean", Number: true}, {Text: "Peak", Number: true}}}
	keys := slices.SortedFunc(maps.Keys(uses), func(a, b deviceKey) int {
		return cmp.Or(compareNatural(a.node, b.node), compareNatural(a.zone, b.zone))
	})
	for _, key := range firstOf(keys, maxDevices, "devices", &section) {
		use := uses[key]
		table.Rows = append(table.Rows, page.Row{Cells: []page.Cell{
			message(key.node), message(key.zone), {Text: use.joules.String(), Number: true},
			{Text: use.joules.Per(use.seconds).String(), Number: true}, {Text: watts(use.peak), Number: true},
		}})
	}
	section.Tables = []page.Table{table}
	return section
}
