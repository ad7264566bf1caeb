// Package mesosagent is a client of a Mesos agent's HTTP APIs. It speaks JSON
// and decodes only the fields that it needs, so new ones never break it.
package mesosagent

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/mesostls"
)

// Timeout bounds a request that is not a stream.
const Timeout = 10 * time.Second

const maxAnswerBytes = 16 << 20

// Config says how to reach a Mesos agent.
type Config struct {
	// Address is HOST:PORT.
	Address string
	// Principal and Secret are needed where the agent authenticates HTTP.
	Principal, Secret string
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Client calls one Mesos agent. It is safe for concurrent use.
type Client struct {
	config Config
	http   *http.Client
}

// New returns a client. It fails only for an address that is not HOST:PORT.
func New(config Config) (*Client, error) {
	if host, port, err := net.SplitHostPort(config.Address); err != nil || host == "" || port == "" {
		return nil, fmt.Errorf("the Mesos agent's address %q is not HOST:PORT, such as localhost:5051", config.Address)
	}
	return &Client{config, &http.Client{
		// Calls are rare, and one on a kept connection fails after a restart.
		Transport: &http.Transport{TLSClientConfig: config.TLS, DisableKeepAlives: true, ResponseHeaderTimeout: Timeout},
		// The secret must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Address returns the agent's HOST:PORT.
func (c *Client) Address() string { return c.config.Address }

// Post sends a JSON body, within a stream if streamID is not empty. Any status
// but 2xx is an error. The caller closes the response's body.
func (c *Client) Post(ctx context.Context, path, streamID string, body []byte) (*http.Response, error) {
	scheme := "http://"
	if c.config.TLS != nil {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, scheme+c.Address()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if streamID != "" {
		request.Header.Set("Mesos-Stream-Id", streamID)
	}
	if c.config.Principal != "" {
		request.SetBasicAuth(c.config.Principal, c.config.Secret)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the Mesos agent at %s: %w", c.Address(), mesostls.Explain(errors.Unwrap(err), "mesos_"))
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, c.refusal(response)
	}
	return response, nil
}

func (c *Client) refusal(response *http.Response) error {
	answered := fmt.Sprintf("the Mesos agent at %s answered %s", c.Address(), response.Status)
	switch response.StatusCode {
	case http.StatusUnauthorized:
		return fmt.Errorf("%s: give the power agent a principal and secret that the Mesos agent accepts", answered)
	case http.StatusForbidden:
		return fmt.Errorf("%s: its --acls do not allow the power agent's principal this call", answered)
	case http.StatusServiceUnavailable:
		return fmt.Errorf("%s: it is recovering, or has not registered with a master yet", answered)
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 300))
	return fmt.Errorf("%s: %q", answered, strings.TrimSpace(string(text)))
}

// get makes a call of the operator API that has no arguments.
func (c *Client) get(ctx context.Context, call string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	var a answer
	response, err := c.Post(ctx, "/api/v1", "", fmt.Appendf(nil, `{"type":%q}`, call))
	if err != nil {
		return a, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&a); err != nil {
		return a, fmt.Errorf("reading the answer of %s to %s: %w", c.Address(), call, err)
	}
	return a, nil
}
