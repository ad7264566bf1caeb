package main

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/cog/plugins"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"go.yaml.in/yaml/v3"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFilesAreCurrentAndValid(t *testing.T) {
	plugins.RegisterDefaultPlugins()
	for path, build := range files {
		want, err := render(build())
		check(t, err)
		got, err := os.ReadFile(path)
		if err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s is out of date; run 'go generate ./configs/grafana/...'", path)
		}
		// The SDK's error for good input is empty, not nil.
		var parsed dashboard.Dashboard //nolint:staticcheck // As for board.
		if err := parsed.UnmarshalJSONStrict(want); err != nil && strings.TrimSpace(err.Error()) != "" {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestProvisionedSourcesAreThoseOfTheDashboards(t *testing.T) {
	text, err := os.ReadFile("../provisioning/datasources/rheostat.yaml")
	check(t, err)
	var file struct{ Datasources []struct{ UID, Type string } }
	check(t, yaml.Unmarshal(text, &file))
	types := map[string]string{}
	for _, source := range file.Datasources {
		types[source.UID] = source.Type
	}
	if types[*influxSource.Uid] != *influxSource.Type || types[*prometheusSource.Uid] != *prometheusSource.Type {
		t.Errorf("provisioned %v", types)
	}
}

func TestTheComposeFileSuitsTheDashboards(t *testing.T) {
	text, err := os.ReadFile("../compose.yaml")
	check(t, err)
	var file struct {
		Services map[string]struct {
			Image, User string
			CapAdd      []string `yaml:"cap_add"`
		}
	}
	check(t, yaml.Unmarshal(text, &file))
	if prometheus := file.Services["prometheus"]; prometheus.User != "root" || !slices.Contains(prometheus.CapAdd, "DAC_OVERRIDE") {
		t.Errorf("Prometheus cannot read a token of mode 0600: %+v", prometheus)
	}
	for path := range files {
		text, err := os.ReadFile(path)
		check(t, err)
		var board struct {
			Panels []struct{ Title, PluginVersion string }
		}
		check(t, json.Unmarshal(text, &board))
		for _, panel := range board.Panels {
			if "grafana/grafana:"+panel.PluginVersion != file.Services["grafana"].Image {
				t.Errorf("Grafana would migrate the options of %q, which has version %q", panel.Title, panel.PluginVersion)
			}
		}
	}
}

// queriesOf returns every query in a shipped dashboard: a panel's under its title
// and letter, a variable's under "$" and its name, an annotation's under its name.
func queriesOf(t *testing.T, name string) map[string]string {
	t.Helper()
	type target struct{ RefID, Query, Expr string }
	var file struct {
		Panels []struct {
			Title   string
			Targets []target
		}
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Annotations struct {
			List []struct {
				Name   string
				Target target
			}
		}
	}
	text, err := os.ReadFile("../dashboards/" + name + ".json")
	check(t, err)
	check(t, json.Unmarshal(text, &file))
	queries := map[string]string{}
	for _, panel := range file.Panels {
		for _, target := range panel.Targets {
			queries[panel.Title+" "+target.RefID] = target.Query + target.Expr
		}
	}
	for _, variable := range file.Templating.List {
		if variable.Type == "query" {
			queries["$"+variable.Name] = variable.Query
		}
	}
	for _, annotation := range file.Annotations.List {
		queries[annotation.Name] = annotation.Target.Query
	}
	return queries
}
