// Package wire speaks Mesos's v1 HTTP API in protobuf: it finds the leading
// master, makes operator and agent calls, and holds a scheduler's subscription.
//
// It uses mesos-go's types and codecs but not its HTTP clients, which follow no
// redirect for most calls and notice no missing heartbeat.
package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"syscall"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"github.com/mesos/mesos-go/api/v1/lib/encoding"
	"github.com/mesos/mesos-go/api/v1/lib/encoding/codecs"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/internal/plumbing/mesostls"
)

const (
	operatorPath  = "/api/v1"
	schedulerPath = "/api/v1/scheduler"

	dialTimeout = 3 * time.Second
	callTimeout = 30 * time.Second
	idleTimeout = 4 * time.Second
	// maxAnswer is several times the agent list of 10,000 nodes.
	maxAnswer = 256 << 20
)

var codec = codecs.ByMediaType[codecs.MediaTypeProtobuf]

// Client reaches the masters and agents of one cluster.
type Client struct {
	address           address
	transport         *http.Transport
	principal, secret string
}

// NewClient checks the address and the settings, and makes no connection.
func NewClient(masters string, settings configs.Mesos) (*Client, error) {
	addr, err := parseAddress(masters)
	if err != nil {
		return nil, err
	}
	addr.tls = addr.tls || settings.TLS || settings.CAFile != ""
	if settings.Secret != "" && settings.Principal == "" {
		return nil, errors.New("mesos.principal: a secret is given but not whose it is; set the principal too")
	}
	roots, err := readRoots(settings.CAFile)
	if err != nil {
		return nil, err
	}
	return &Client{address: addr, principal: settings.Principal, secret: settings.Secret, transport: &http.Transport{
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     idleTimeout,
		DisableCompression:  true,
	}}, nil
}

// readRoots returns nil, which stands for the system's roots, without a file.
func readRoots(file string) (*x509.CertPool, error) {
	if file == "" {
		return nil, nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("mesos.ca_file: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("mesos.ca_file: %s holds no certificate; give a PEM file", file)
	}
	return roots, nil
}

// String returns the cluster's address, without any password.
func (c *Client) String() string { return c.address.String() }

// Exposes reports whether a call to host puts the secret on a network in clear.
func (c *Client) Exposes(host string) bool {
	name, _, _ := net.SplitHostPort(host)
	return c.secret != "" && httpapi.Cleartext(name, c.address.tls)
}

// Close drops the connections that are idle.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Operate makes an operator's call to the leader.
func (c *Client) Operate(ctx context.Context, leader string, call *master.Call) (*master.Response, error) {
	answer := new(master.Response)
	return answer, c.exchange(ctx, leader, operatorPath, c.header(true), call, answer)
}

// AskAgent makes a call to a Mesos agent, which is shown the credentials only
// if it demands them.
func (c *Client) AskAgent(ctx context.Context, host string, call *agent.Call) (*agent.Response, error) {
	answer := new(agent.Response)
	err := c.exchange(ctx, host, operatorPath, c.header(false), call, answer)
	if Status(err) == http.StatusUnauthorized && c.secret != "" {
		err = c.exchange(ctx, host, operatorPath, c.header(true), call, answer)
	}
	return answer, err
}

func (c *Client) header(credentials bool) http.Header {
	request := http.Request{Header: http.Header{
		"Content-Type": {codec.Type.ContentType()},
		"Accept":       {codec.Type.ContentType()},
	}}
	if credentials && c.secret != "" {
		request.SetBasicAuth(c.principal, c.secret)
	}
	return request.Header
}

// exchange makes a call and reads its answer, which may be empty.
func (c *Client) exchange(ctx context.Context, host, path string, header http.Header, call encoding.Marshaler, answer encoding.Unmarshaler) error {
	ctx, cancel := context.WithTimeoutCause(ctx, callTimeout, timeoutError(callTimeout))
	defer cancel()
	response, err := c.post(ctx, host, path, header, call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err != nil || len(body) == 0 {
		return err
	}
	if err := answer.Unmarshal(body); err != nil {
		return fmt.Errorf("the answer is not Mesos's: %w", err)
	}
	return nil
}

// post sends a call once. It follows no redirect: that is a [statusError], like any
// other answer but success.
func (c *Client) post(ctx context.Context, host, path string, header http.Header, call encoding.Marshaler) (*http.Response, error) {
	body, err := call.Marshal()
	if err != nil {
		return nil, err
	}
	target := url.URL{Scheme: "http", Host: host, Path: path}
	if c.address.tls {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = header
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, c.withRemedy(err)
	}
	if err := c.refusalOf(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// withRemedy explains a request that got no answer.
func (c *Client) withRemedy(err error) error {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return fmt.Errorf("%w; check its address, and that it runs and can be reached from here", err)
	}
	if !c.address.tls && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET)) {
		return fmt.Errorf("it hung up (%w); if it serves TLS, set mesos.tls", err)
	}
	return mesostls.Explain(err, "mesos.")
}
