package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/logs"
)

// incidental are the settings, and sections of them, that repeats may differ in.
// The workload and the cluster count by their content instead of their paths.
var incidental = []string{"seed", "out", "resume", "json", "profiles", "influx", "workload", "cluster"}

// flatten returns a run's settings by their dotted keys.
func flatten(settings json.RawMessage, except ...string) map[string]string {
	flat := map[string]string{}
	var walk func(key string, value json.RawMessage)
	walk = func(key string, value json.RawMessage) {
		var section map[string]json.RawMessage
		if slices.Contains(except, key) || len(value) == 0 {
			return
		} else if json.Unmarshal(value, &section) != nil {
			flat[key] = strings.Trim(strings.Join(strings.Fields(string(value)), " "), `"`)
		}
		for name, inner := range section {
			walk(strings.TrimPrefix(key+"."+name, "."), inner)
		}
	}
	walk("", settings)
	return flat
}

// settingsOf returns a run's settings as today's program would have recorded them, so that
// what an upgrade added, removed or gave another default is no difference between runs.
// Builds without a version are told apart by the settings that they knew.
func settingsOf(meta *logs.Meta) (settings map[string]string, program string) {
	recorded := flatten(meta.Settings, incidental...)
	if len(recorded) == 0 {
		return nil, meta.Version
	}
	defaults, _ := configs.Default().MarshalJSON() // They are plain values.
	settings = flatten(defaults, incidental...)
	for key, value := range recorded {
		if _, known := settings[key]; known || strings.HasPrefix(key, "params.") {
			settings[key] = value
		}
	}
	capper := configs.Capper{Name: settings["capper.name"], Hi: settings["capper.hi"], Lo: settings["capper.lo"]}
	capper = configs.Run{Capper: capper, Budget: configs.Budget{Limit: settings["budget.limit"]}}.WithoutFormerDefaults().Capper
	settings["capper.hi"], settings["capper.lo"] = capper.Hi, capper.Lo
	return settings, fmt.Sprint(meta.Version, slices.Sorted(maps.Keys(recorded)))
}

// Repeats gathers into one group the results that had the same input files, nodes
// and settings, the seed and the window apart. It names each group by what sets it apart. A run
// whose settings were not recorded is a group by itself.
func Repeats(results []*Result) []Group {
	return named(partition(results, func(r *Result) string {
		if len(r.settings) == 0 {
			return r.Dir
		}
		settings := maps.Clone(r.settings)
		delete(settings, "window.from")
		return fmt.Sprint(r.conditions, r.strategy, r.inputs, r.program, settings)
	}))
}

// Singles makes each result a group by itself.
func Singles(results []*Result) []Group { return named(slices.Collect(slices.Chunk(results, 1))) }

func named(parts [][]*Result) []Group {
	keys, uses := differing(parts), map[string]int{}
	groups := make([]Group, len(parts))
	for i, results := range parts {
		g := &groups[i]
		for _, key := range keys {
			g.Settings = append(g.Settings, Setting{key, results[0].settings[key]})
		}
		g.Results = results
		g.Name = g.describe()
		uses[g.Name]++
	}
	for i, g := range groups {
		if uses[g.Name] > 1 {
			groups[i].Name = phrase(g.Results[0].Dir, g.Results[0].strategy)
		}
	}
	return groups
}

// describe names a group by its few settings or else its policy, and a single run by its directory too.
func (g *Group) describe() string {
	var values []string
	for _, s := range g.Settings {
		if s.Value != "" {
			values = append(values, filepath.Base(s.Value))
		}
	}
	name, dir := strings.Join(values, " / "), filepath.Base(g.Results[0].Dir)
	if name == "" || len(values) > 3 {
		name = g.Results[0].strategy
	}
	switch {
	case name == "" || name == dir:
		return dir
	case len(g.Results) == 1:
		return dir + " (" + name + ")"
	}
	return name
}

// differing returns the keys of the settings that are not the same in all the parts, the policy first.
func differing(parts [][]*Result) []string {
	all := map[string]string{}
	for _, part := range parts {
		maps.Copy(all, part[0].settings)
	}
	maps.DeleteFunc(all, func(key, value string) bool {
		return !slices.ContainsFunc(parts, func(part []*Result) bool { return part[0].settings[key] != value })
	})
	keys := slices.Sorted(maps.Keys(all))
	if at := slices.Index(keys, "policy"); at > 0 {
		keys = slices.Insert(slices.Delete(keys, at, at+1), 0, "policy")
	}
	return keys
}

// Merge joins the groups of several sources, such as experiments, which are given by name.
// Each group keeps its baseline, and all come to have the same keys in their settings.
func Merge(names []string, sources [][]Group) (merged []Group) {
	if len(sources) == 1 {
		return sources[0]
	}
	var keys []string
	for _, g := range slices.Concat(sources...) {
		for _, s := range g.Settings {
			if !slices.Contains(keys, s.Key) {
				keys = append(keys, s.Key)
			}
		}
	}
	for i, groups := range sources {
		for _, g := range groups {
			settings := []Setting{{"experiment", names[i]}}
			for _, key := range keys {
				settings = append(settings, Setting{key, g.valueOf(key)})
			}
			g.Name, g.Baseline, g.Settings = names[i]+": "+g.Name, names[i]+": "+g.Baseline, settings
			merged = append(merged, g)
		}
	}
	return merged
}

// valueOf returns what a group was given for a key, whether or not its own source varied that.
func (g *Group) valueOf(key string) string {
	if at := slices.IndexFunc(g.Settings, func(s Setting) bool { return s.Key == key }); at >= 0 {
		return g.Settings[at].Value
	} else if len(g.Results) == 0 {
		return ""
	}
	s := g.Results[0].settings
	return cmp.Or(s[key], s[key+".limit"], s[key+".name"], s[key+".after"])
}
