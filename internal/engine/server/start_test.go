package server

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/units"
)

func TestAStartSupersedesOnlyWhatItAsksAnew(t *testing.T) {
	type watts = map[string]units.Watts
	set := engine.Change{Policy: "spread", Capper: "uniform", Budgets: watts{"": 50, "rack": 20}}
	start := func(settings, cluster, rack string, flags ...string) Start {
		return Start{Settings: json.RawMessage(settings), Budgets: map[string]string{"": cluster, "rack": rack}, Flags: flags}
	}
	last := start(`{"policy": "efficient"}`, "a", "b", "budget")
	for name, c := range map[string]struct {
		start Start
		want  engine.Change
	}{
		"the same":           {last, set},
		"no flags":           {start(`{"policy": "efficient"}`, "a", "b"), set},
		"budget":             {start(`{"policy": "efficient"}`, "c", "b", "budget"), engine.Change{Policy: "spread", Capper: "uniform", Budgets: watts{"rack": 20}}},
		"group and policy":   {start(`{"policy": "max-min"}`, "a", "c"), engine.Change{Capper: "uniform", Budgets: watts{"": 50}}},
		"capper":             {start(`{"policy": "efficient", "capper": {"name": "none"}}`, "a", "b"), engine.Change{Policy: "spread", Budgets: set.Budgets}},
		"the default, named": {start(`{"policy": "efficient"}`, "a", "b", "policy"), engine.Change{Capper: "uniform", Budgets: set.Budgets}},
	} {
		if got, superseded := c.start.keeps(set, last); !reflect.DeepEqual(got, c.want) || superseded == reflect.DeepEqual(set, c.want) {
			t.Errorf("%s: got %+v and %v, want %+v", name, got, superseded, c.want)
		}
	}
}

func TestEditsToTheRunFileGoOverTheLastSettings(t *testing.T) {
	last := Start{
		Settings: json.RawMessage(`{"budget":{"kill":true,"limit":"from a flag"},"nodes":["a"],"policy":"p"}`),
		File:     json.RawMessage(`{"budget":{"kill":true,"limit":""},"nodes":["a"],"policy":"p"}`),
	}
	got, keys := last.Edited(json.RawMessage(`{"budget":{"kill":false,"limit":""},"new":{"key":1},"nodes":[],"policy":"p"}`))
	const want = `{"budget":{"kill":false,"limit":"from a flag"},"new":{"key":1},"nodes":[],"policy":"p"}`
	if string(got) != want || !slices.Equal(keys, []string{"budget.kill", "new", "nodes"}) {
		t.Errorf("got %s, with %q changed", got, keys)
	}
}
