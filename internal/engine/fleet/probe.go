package fleet

import (
	"context"
	"fmt"
	"time"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Finding is how a node's power would be measured in a run.
type Finding struct {
	agent.Node
	// Address is the agent's. With ThroughPCP, none answers there and pmcd does.
	Address    string
	ThroughPCP bool
	// Skew is how far the agent's clock is ahead of this machine's, give or take half
	// of RoundTrip. Samples are placed correctly whatever it is.
	Skew, RoundTrip units.Seconds
	// TokenExposed is set when the token crosses a network unencrypted.
	TokenExposed bool
}

// Probe reaches a node's agent as a run would, and changes nothing. Its error
// includes the remedy.
func Probe(ctx context.Context, config configs.Run, info scheduler.NodeInfo) (Finding, error) {
	d, err := newDialer(config)
	if err != nil {
		return Finding{}, err
	}
	f := Finding{Address: d.address(info), TokenExposed: d.exposesToken(hostOf(info))}
	link, err := d.connect(ctx, info)
	if err != nil {
		return f, err
	}
	defer link.Close()
	_, f.ThroughPCP = link.(*agent.Agent)
	sent := time.Now()
	if f.Node, err = link.Node(ctx); err != nil {
		return f, d.explain(info, err)
	}
	f.RoundTrip = units.SecondsOf(time.Since(sent))
	f.Skew = f.Now - units.Seconds(sent.UnixMicro())/1e6 - f.RoundTrip/2
	if f.Gap != "" {
		return f, noReading(f.Gap)
	}
	return f, nil
}

func noReading(gap string) error {
	return fmt.Errorf("its meter has no reading: %s", gap)
}
