package doctorcmd

import (
	"context"
	"fmt"
	"sync"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/study/influx"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/workload"
)

// checkRun makes a dry run, which has every check that a run begins with.
func checkRun(ctx context.Context, c *chart, settings configs.Run) {
	c.section("The run")
	var mu sync.Mutex
	var notices []string
	options := engine.Options{Notice: func(message string) {
		mu.Lock()
		defer mu.Unlock()
		notices = append(notices, message)
	}}
	if settings.Workload == "" {
		c.note("workload", "none is named, so no task was checked")
		options.Workload = &workload.Workload{}
	}
	if err := logs.CheckUnused(settings.Out); err != nil && !served(settings.Out) {
		c.fail("out", fault.Input(err))
	}
	forecast, err := engine.DryRun(ctx, settings, options)
	switch {
	case err != nil && !isBadInput(err) && c.failures > 0:
		c.note("inputs", "the files are in order; mend the failures above to have them checked against the nodes")
		return
	case err != nil:
		c.fail("inputs", err)
		return
	case forecast.Misfit != nil:
		w := forecast.Misfit
		c.fail("inputs", fmt.Errorf("task %s fits none of the nodes that are there now: %s; ask for less, or add a node that holds it", w.First.Label(w.Spec.Name), w.Reason))
		return
	}
	c.ok("inputs", "in order (tasks: %d, nodes: %d, policy: %s, capper: %s)", forecast.Open()+forecast.Ended(), forecast.Nodes, forecast.Policy, forecast.Capper)
	mu.Lock()
	defer mu.Unlock()
	for _, message := range notices {
		c.warn("it would say", "%s", message)
	}
}

// served reports whether a directory is a server's, which carries on in it.
func served(dir string) bool {
	meta, err := logs.ReadMeta(dir)
	return err == nil && meta.LongLived
}

func checkInflux(ctx context.Context, c *chart, settings configs.Influx) {
	if settings.URL == "" {
		return
	}
	c.section("InfluxDB")
	client, err := influx.New(settings)
	if err != nil {
		c.fail("settings", fault.Input(err))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := client.Ping(ctx); err != nil {
		c.fail("database", fmt.Errorf("%w. A run would go on without streaming", err))
		return
	}
	c.ok("database", "%s takes writes", client)
	if warning := client.Warning(); warning != "" {
		c.warn("token", "%s", warning)
	}
}
