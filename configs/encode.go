package configs

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
)

// MarshalJSON returns every setting that bears on the run's result, in the shape
// of a run file. Secrets are left out.
func (r Run) MarshalJSON() ([]byte, error) { return json.Marshal(settings.All(r.storable())) }

// YAML returns the shortest run file that repeats the run. Secrets are left out.
func (r Run) YAML() string { return asYAML(settings.Changed(r.storable())) }

// YAML returns the shortest cluster file for c, with a line for each group of nodes.
func (c Cluster) YAML() string {
	text := "nodes:\n"
	for _, g := range c.Nodes {
		given, line := settings.Changed(g), yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle}
		given["idle_watts"] = settings.All(g)["idle_watts"] // It is required, and may be 0.
		for _, f := range settings.Fields[NodeGroup]() {
			var pair yaml.Node
			if key, _, _ := strings.Cut(f.Key, "."); given[key] != nil && pair.Encode(settings.Document{key: given[key]}) == nil {
				line.Content = append(line.Content, pair.Content...)
				delete(given, key)
			}
		}
		text += "  - " + asYAML(&line)
	}
	c.Nodes = nil
	return text + strings.TrimPrefix(asYAML(settings.Changed(c)), "{}\n")
}

func asYAML[T any](document T) string {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := encoder.Encode(document); err != nil {
		panic(err) // settings are plain values
	}
	return text.String()
}

// WithoutFormerDefaults returns stored settings as they would be stored today. The first release
// spelled out Elektron's thresholds where none were set. Only its cappers have others under a budget.
func (r Run) WithoutFormerDefaults() Run {
	if c := &r.Capper; c.Hi == "700W" && c.Lo == "400W" && (r.Budget.Limit == "" || !strings.HasSuffix(c.Name, "extrema")) {
		c.Hi, c.Lo = "", ""
	}
	return r
}

// A password may hold any character, so it runs to the last @.
var credentials = regexp.MustCompile(`://.*@`)

// storable returns r without what belongs to one invocation or has no effect, and
// without the passwords in its URLs.
func (r Run) storable() Run {
	r.Out, r.Resume, r.JSON, r.DryRun = "", "", false, false
	if r.Master == "local" {
		r.Cluster = ""
	}
	for _, address := range []*string{&r.Master, &r.Influx.URL} {
		*address = credentials.ReplaceAllString(*address, "://")
	}
	return r
}
