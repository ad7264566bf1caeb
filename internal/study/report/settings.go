package report

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/study/report/internal/page"
)

// maxSettings is the most bytes of settings that a page shows.
const maxSettings = 100_000

// settings shows the run file that repeats the run. It works from the recorded
// text, since loading that would need the run's files and read this machine's variables.
func (v *runView) settings() page.Section {
	section := page.Section{Title: "Settings"}
	var document yaml.Node
	if len(v.Meta.Settings) > maxSettings || yaml.Unmarshal(v.Meta.Settings, &document) != nil || len(document.Content) == 0 ||
		document.Content[0].Kind != yaml.MappingNode {
		section.Notes = []string{"The run's settings were not recorded, or are too long to show."}
		return section
	}
	stored, _ := configs.Default().MarshalJSON() // They are plain values.
	recorded, defaults := flatten(v.Meta.Settings), flatten(stored)
	prune(document.Content[0], "", func(key string) bool { return key != "policy" && key != "seed" && recorded[key] == defaults[key] })
	text, _ := yaml.Marshal(&document) // What was just parsed can be written.
	section.Code = string(text)
	section.Notes = []string{fmt.Sprintf("To repeat the run, save this as run.yaml and type: rheostat run run.yaml. Defaults and secrets are left out; "+
		"run.json has the defaults of the day. The run was made by Rheostat %s, and its workload's hash is %s.", v.Meta.Version, v.Meta.WorkloadHash)}
	return section
}

// prune removes the settings that are of no interest, and the sections that this leaves empty.
func prune(section *yaml.Node, prefix string, omit func(key string) bool) {
	var kept []*yaml.Node
	for pair := range slices.Chunk(section.Content, 2) {
		key, value := prefix+pair[0].Value, pair[1]
		if value.Kind == yaml.MappingNode {
			prune(value, key+".", omit)
		}
		if !omit(key) || value.Kind == yaml.MappingNode && len(value.Content) > 0 {
			kept = append(kept, pair...)
		}
	}
	section.Content = kept
	unquote(section)
}

// unquote drops the braces and quotes of JSON.
func unquote(node *yaml.Node) {
	node.Style = 0
	for _, child := range node.Content {
		unquote(child)
	}
}
