// Generate writes the Grafana dashboards. It is a program of its own, so that
// Grafana's SDK stays out of rheostat.
package main

//go:generate go run .

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

// grafanaVersion is the one whose options the panels have. Grafana takes a panel
// that names none for a very old one, and migrates its options into nonsense.
const grafanaVersion = "11.6.0"

// files has each dashboard, by its path from this directory.
var files = map[string]func() *board{
	"../dashboards/run.json":     runBoard,
	"../dashboards/compare.json": compareBoard,
	"../dashboards/fleet.json":   fleetBoard,
}

func main() {
	for path, build := range files {
		text, err := render(build())
		if err == nil {
			err = os.WriteFile(filepath.FromSlash(path), text, 0o666)
		}
		if err != nil {
			log.Fatalf("%v; run 'go generate ./configs/grafana/...'", err)
		}
	}
}

func render(b *board) ([]byte, error) {
	built, err := b.Build()
	if err != nil {
		return nil, err
	}
	for i, item := range built.Panels {
		item.Panel.Id, item.Panel.PluginVersion = new(uint32(i+1)), new(grafanaVersion)
	}
	text, err := json.MarshalIndent(built, "", "  ")
	return append(text, '\n'), err
}
