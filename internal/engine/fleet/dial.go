package fleet

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/pcp"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// portAttribute is the attribute that gives the port of a node's agent.
const portAttribute = "rheostat_port"

// link is an agent, in this process or another.
type link interface {
	Node(context.Context) (agent.Node, error)
	Samples(ctx context.Context, after uint64, fresh bool) (agent.Page, error)
	SetCap(context.Context, agent.CapRequest) (agent.Cap, error)
	Release(context.Context, agent.Claim) error
	Close() error
}

// dialer knows where a node's agent and pmcd are, and how to speak to them.
type dialer struct {
	agents  configs.Agents
	tls     *tls.Config
	pcp     configs.PCP
	listed  pcp.Config
	metrics []pcp.Metric
}

func newDialer(config configs.Run) (d *dialer, err error) {
	d = &dialer{agents: config.Agents, pcp: config.PCP}
	if d.tls, err = agent.ClientTLS(config.Agents.TLS, config.Agents.CAFile); err != nil {
		return nil, fault.Inputf("agents.ca_file: %w", err)
	}
	if config.PCP.Config != "" {
		if d.listed, err = pcp.ReadConfig(config.PCP.Config); err != nil {
			return nil, fault.Input(err)
		}
	}
	for _, text := range config.PCP.Metrics {
		metric, err := pcp.ParseMetric(text)
		if err != nil {
			return nil, fault.Inputf("pcp.metrics: %w", err)
		}
		d.metrics = append(d.metrics, metric)
	}
	return d, nil
}

func hostOf(info scheduler.NodeInfo) string { return cmp.Or(info.Address, info.Host) }

func (d *dialer) address(info scheduler.NodeInfo) string {
	return net.JoinHostPort(hostOf(info), cmp.Or(info.Attributes[portAttribute], strconv.Itoa(d.agents.Port)))
}

// client returns a client of a node's agent. The token goes to the node's own host
// and no other, whatever its attributes say.
func (d *dialer) client(info scheduler.NodeInfo) (*agent.Client, error) {
	if port, given := info.Attributes[portAttribute]; given {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return nil, fmt.Errorf("its %s attribute is %q; set it to the power agent's port", portAttribute, port)
		}
	}
	if info.Host == "" || strings.ContainsAny(hostOf(info), "/@?#") {
		return nil, fmt.Errorf("its host name is %q; give its Mesos agent a --hostname that reaches it", info.Host)
	}
	return agent.NewClient(d.address(info), d.agents.Token, d.tls), nil
}

// exposesToken reports whether the token would cross a network in the clear.
func (d *dialer) exposesToken(host string) bool {
	return d.agents.Token != "" && httpapi.Cleartext(host, d.tls != nil)
}

// pmcd returns what the run wants from a node's pmcd, and where that is.
func (d *dialer) pmcd(info scheduler.NodeInfo) (pcp.Options, string) {
	options, address := d.listed.For(info.Host)
	options.Power = options.Power || d.pcp.Power
	options.Metrics = slices.Concat(options.Metrics, d.metrics)
	return options, cmp.Or(address, net.JoinHostPort(hostOf(info), strconv.Itoa(d.pcp.Port)))
}

// connect reaches a node's agent. Where none answers and the run allows PCP, it
// starts one in this process that reads the node's pmcd.
func (d *dialer) connect(ctx context.Context, info scheduler.NodeInfo) (link, error) {
	client, err := d.client(info)
	if err != nil {
		return nil, err
	}
	brief, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err = client.Node(brief); err == nil {
		return client, nil
	}
	client.Close()
	options, address := d.pmcd(info)
	failed, isNetwork := errors.AsType[*net.OpError](err)
	absent := (isNetwork && failed.Op == "dial") || brief.Err() != nil
	if !absent || !options.Power {
		return nil, d.explain(info, err)
	}
	ctx, cancel = context.WithTimeout(ctx, callTimeout)
	defer cancel()
	s := agent.Settings{Metering: agent.Metering{Source: string(scheduler.SourcePCP), PMCD: address, Interval: d.agents.Interval}}
	remote, err := agent.Start(ctx, s, agent.Options{Role: agent.Remote})
	if err != nil {
		return nil, fmt.Errorf("it has no power agent at %s, and PCP cannot stand in: %w", d.address(info), err)
	}
	return remote, nil
}

// explain adds the remedy to the failure of a call.
func (d *dialer) explain(info scheduler.NodeInfo, err error) error {
	refusal, refused := errors.AsType[*agent.Refusal](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	var remedy string
	switch {
	case refused && refusal.Status == http.StatusUnauthorized:
		remedy = "set agents.token_file to a file with the token that the agent was given"
	case refused && refusal.Status == http.StatusBadRequest && d.tls == nil:
		remedy = "if the agent serves TLS, set agents.ca_file or agents.tls"
	case untrusted:
		remedy = "set agents.ca_file to the authority that signed its certificate, which must name " + hostOf(info)
	case errors.Is(err, http.ErrSchemeMismatch):
		remedy = "give the agent a cert_file, or turn agents.tls off"
	case errors.Is(err, syscall.ECONNREFUSED):
		remedy = "start 'rheostat agent --token-file FILE' on the node, or set pcp.power to measure it through PCP"
	default:
		remedy = "check that the node runs 'rheostat agent' on that port, and that this machine can reach it"
	}
	return fmt.Errorf("the power agent at %s: %w; %s", d.address(info), withoutURL(err), remedy)
}

func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
