package report

import "fmt"

// mismatches are the reasons for which a run cannot fairly be set against its baseline.
var mismatches = []struct {
	warning string
	found   func(r *Result, baseline conditions) bool
}{
	{"the workload is not the baseline's", func(r *Result, b conditions) bool {
		return r.conditions.workload != b.workload && r.conditions.workload != "" && b.workload != ""
	}},
	{"the workload was not recorded, and may differ", func(r *Result, _ conditions) bool { return r.conditions.workload == "" }},
	{"the kind of cluster is not the baseline's", func(r *Result, b conditions) bool { return r.conditions.master != b.master }},
	{"the nodes are not the baseline's", func(r *Result, b conditions) bool { return r.conditions.nodes != b.nodes }},
	{"the source of power readings is not the baseline's", func(r *Result, b conditions) bool {
		return r.conditions.sources != b.sources && len(r.Summary.Sources) > 0
	}},
	{"the measured domains (package, DRAM, GPUs, whole node) are not the baseline's", func(r *Result, b conditions) bool { return r.conditions.domains != b.domains }},
	{"coverage is under " + percent(MinCoverage) + ", so energy is understated", func(r *Result, _ conditions) bool { return poorlyCovered(&r.Summary) }},
	{"some tasks did not finish", func(r *Result, _ conditions) bool { return r.Summary.Finished < r.Summary.Tasks() }},
}

var seriesKeys = map[string]string{cost.key: "grid.price", carbon.key: "grid.carbon"}

func (c *Comparison) check() []string {
	var warnings []string
	for _, mismatch := range mismatches {
		if names := c.names(func(r *row) bool {
			return r.has(func(result *Result) bool { return mismatch.found(result, r.reference()) })
		}); len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf("Not comparable: %s (%s).", mismatch.warning, listFew(names)))
		}
	}
	if names := c.names(func(r *row) bool { return r.has(func(result *Result) bool { return !r.sharesWindow(result) }) }); len(names) > 0 {
		warnings = append(warnings, fmt.Sprintf("Not comparable: the window of the trace is not the baseline's (%s).", listFew(names)))
	}
	for _, m := range []metric{cost, carbon} {
		if names := c.names(func(r *row) bool {
			return r.Figures[m.key] == nil && r.has(func(r *Result) bool { return r.settings[seriesKeys[m.key]] != "" })
		}); len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf("No %s is shown where %s does not cover the whole span; give a longer series (%s).", m.label, seriesKeys[m.key], listFew(names)))
		}
	}
	if names := c.names(func(r *row) bool { return r.base == nil }); len(names) > 0 {
		warnings = append(warnings, fmt.Sprintf("No change is shown where the baseline has no result (%s).", listFew(names)))
	}
	return warnings
}
