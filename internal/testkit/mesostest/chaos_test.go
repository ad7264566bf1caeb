package mesostest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/units"
)

// chaos is a framework that answers its events without HTTP.
type chaos struct {
	*Master
	*rand.Rand
	info     mesos.FrameworkInfo
	stream   *stream
	launched int
	// calm stops it launching and reserving.
	calm bool
}

func (c *chaos) react() {
	c.do(func() {
		if c.term == nil {
			return
		}
		f := c.term.frameworks[c.info.ID.Value]
		if f == nil || f.stream == nil {
			c.stream = newStream()
			f = c.subscribe(&api.Call_Subscribe{FrameworkInfo: new(c.info)}, c.stream)
		}
		events := c.stream.events
		c.stream.events = nil
		for _, e := range events {
			for _, o := range e.Offers.GetOffers() {
				c.dispatch(f, acceptCall(o, c.operations(o)...))
			}
			if e.Update != nil && e.Update.Status.UUID != nil {
				c.dispatch(f, acknowledgement(e.Update.Status))
			}
		}
		if !c.calm {
			c.dispatch(f, calls.Kill(fmt.Sprint(c.launched-c.IntN(8)), ""))
		}
	})
}

func (c *chaos) operations(o mesos.Offer) []mesos.Offer_Operation {
	if c.calm {
		return nil
	}
	c.launched++
	want, _ := readResources(o.Resources)
	maps.DeleteFunc(want, func(kind, units.Milli) bool { return c.IntN(2) == 0 })
	change := reserveOp(fmt.Sprint(c.launched), resourceSet{{name: "watts"}: 20_000})
	if c.IntN(2) == 0 {
		change = calls.OpUnreserve(change.Reserve.Resources...)
	}
	return []mesos.Offer_Operation{launchOp(o, fmt.Sprint(c.launched), fmt.Sprint("sleep ", c.Float64()), want), change}
}

// Whatever order faults come in, the books balance once they stop.
func TestBooksBalanceAfterRandomFaults(t *testing.T) {
	for seed := range uint64(100) {
		synctest.Test(t, func(t *testing.T) {
			c := &chaos{Master: newMaster(t, Options{Masters: 2}, memoryNetwork{t, map[string]*port{}}), Rand: rand.New(rand.NewPCG(seed, 0))}
			c.info = newSubscriber(t, "").info
			c.info.ID, c.info.Checkpoint = &mesos.FrameworkID{Value: "f"}, new(seed%4 > 0)
			nodes := []Node{c.AddAgent(Agent{Watts: 200}), c.AddAgent(Agent{Watts: 200}), c.AddAgent(Agent{ProviderWatts: 200})}
			for range 100 {
				n := nodes[c.IntN(len(nodes))].(*TestNode)
				faults := []func(){n.Kill, n.Restart, n.Restart, n.Partition, n.Heal, n.Heal, n.Rescind, c.KillMaster, c.StartMaster, c.StartMaster}
				faults[c.IntN(len(faults))]()
				time.Sleep(time.Duration(c.IntN(150)) * time.Millisecond)
				c.react()
			}
			c.calm = true
			c.StartMaster()
			for _, n := range nodes {
				n.Restart()
				n.Heal()
			}
			for range 20 {
				c.react()
				time.Sleep(time.Second)
			}
			c.do(func() {
				for _, n := range c.nodes {
					if len(n.tasks) > 0 || n.watts != 0 || len(n.allocated) > 0 || !maps.Equal(n.offered, n.total) {
						t.Errorf("seed %d: %d tasks hold %v; of %v, %v is offered", seed, len(n.tasks), n.allocated, n.total, n.offered)
					}
				}
			})
		})
	}
}
