package agent

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
)

// mostAnswerBytes is far more than a page of samples.
const mostAnswerBytes = 16 << 20

// Client calls one agent, with the methods of [Agent]. An answer that is not a
// success is a [*Refusal]. It is safe for concurrent use.
type Client struct {
	base, token string
	http        http.Client
}

// NewClient returns a client of the agent at HOST:PORT. secure is nil for plain
// HTTP. The token goes to that address alone: never to a proxy or across a redirect.
func NewClient(address, token string, secure *tls.Config) *Client {
	c := &Client{base: "http://" + address, token: token}
	if secure != nil {
		c.base = "https://" + address
	}
	c.http = httpapi.NewClient(secure, requestTimeout)
	return c
}

// ClientTLS returns nil unless TLS is on or caFile is given. Without that file, the
// system's authorities are trusted.
func ClientTLS(on bool, caFile string) (*tls.Config, error) {
	if caFile == "" {
		if on {
			return &tls.Config{}, nil
		}
		return nil, nil
	}
	return httpapi.Trusting(caFile)
}

// Node is GET /v1/node.
func (c *Client) Node(ctx context.Context) (Node, error) {
	return call[Node](ctx, c, http.MethodGet, "/v1/node", nil)
}

// Samples is GET /v1/samples.
func (c *Client) Samples(ctx context.Context, after uint64, fresh bool) (Page, error) {
	path := fmt.Sprintf("/v1/samples?after=%d", after)
	if fresh {
		path += "&fresh"
	}
	return call[Page](ctx, c, http.MethodGet, path, nil)
}

// SetCap is PUT /v1/cap.
func (c *Client) SetCap(ctx context.Context, request CapRequest) (Cap, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return Cap{}, err
	}
	return call[Cap](ctx, c, http.MethodPut, "/v1/cap", body)
}

// Release is DELETE /v1/cap.
func (c *Client) Release(ctx context.Context, claim Claim) error {
	path := fmt.Sprintf("/v1/cap?holder=%s&seq=%d", url.QueryEscape(claim.Holder), claim.Seq)
	_, err := call[Node](ctx, c, http.MethodDelete, path, nil)
	return err
}

// Close drops the client's idle connections.
func (c *Client) Close() error {
	c.http.CloseIdleConnections()
	return nil
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, mostAnswerBytes))
	if err != nil {
		return result, err
	}
	if response.StatusCode != http.StatusOK {
		refusal := &Refusal{Status: response.StatusCode}
		if json.Unmarshal(text, refusal) != nil || refusal.Message == "" {
			refusal.Message = fmt.Sprintf("%s answered %s: %.80q", c.base, response.Status, bytes.TrimSpace(text))
		}
		return result, refusal
	}
	if err := json.Unmarshal(text, &result); err != nil {
		return result, fmt.Errorf("%s does not answer as a Rheostat agent does: %w", c.base, err)
	}
	return result, nil
}
