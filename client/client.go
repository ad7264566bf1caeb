// Package client submits jobs to a Rheostat server, follows them and ends them.
package client

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
)

const (
	// callTimeout outlasts the server's longest answer, which is that to a waiter.
	callTimeout    = time.Minute
	retryPause     = 250 * time.Millisecond
	maxAnswerBytes = 256 << 20
)

var errNoAnswer = errors.New("no answer from the server")

// Client calls one server. A refusal is an [*Error]. It is safe for concurrent
// use once its fields are set.
type Client struct {
	// Patience is how long Submit and Wait keep trying a server that has gone away.
	// It starts at ten minutes.
	Patience time.Duration
	// Warn, unless nil, is told when they begin to, and if the token crosses a network
	// without TLS.
	Warn func(message string)

	base, token string
	http        http.Client
	first       sync.Once
}

// New returns a client of the server at a URL such as "https://head:9840". secure
// may be nil. The token goes to that address alone: never to a proxy or across a redirect.
func New(address, token string, secure *tls.Config) *Client {
	return &Client{Patience: 10 * time.Minute, base: strings.TrimRight(address, "/"), token: token, http: httpapi.NewClient(secure, callTimeout)}
}

// Submit returns a job once it is on the server's disk. Without an ID it makes one
// up. A submission whose answer is lost is repeated, which runs nothing twice.
func (c *Client) Submit(ctx context.Context, s Submission) (Job, error) {
	if s.ID == "" {
		s.ID = "job-" + strings.ToLower(rand.Text()[:12])
	}
	submit := func() (Job, error) { return send[Job](ctx, c, http.MethodPost, "/v1/jobs", s) }
	job, err := submit()
	if op, ok := errors.AsType[*net.OpError](err); !transient(err) || ok && op.Op == "dial" {
		return job, err
	}
	if job, err = c.retry(ctx, submit); transient(err) {
		err = fmt.Errorf("job %s may or may not have been taken; submit it again under that id: %w", s.ID, err)
	}
	return job, err
}

// Wait returns a job when it is done, however it ended. It outlasts a restart of
// the server, and returns the server's error if that has lost its cluster.
func (c *Client) Wait(ctx context.Context, id string) (Job, error) {
	for {
		job, err := c.retry(ctx, func() (Job, error) {
			return call[Job](ctx, c, http.MethodGet, "/v1/jobs/"+segment(id)+"/result", nil)
		})
		if err != nil || job.Done() {
			return job, err
		}
	}
}

// Job returns how a job stands, and why its tasks wait.
func (c *Client) Job(ctx context.Context, id string) (Job, error) {
	return call[Job](ctx, c, http.MethodGet, "/v1/jobs/"+segment(id), nil)
}

// Output returns what a task has written so far, by its id or that id's number.
func (c *Client) Output(ctx context.Context, task string) (Output, error) {
	return call[Output](ctx, c, http.MethodGet, "/v1/tasks/"+segment(task)+"/output", nil)
}

// Status returns how the server stands.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return call[Status](ctx, c, http.MethodGet, "/v1/status", nil)
}

// KillJob ends a job's tasks for good. Those that run take a moment to die.
func (c *Client) KillJob(ctx context.Context, id string) (Kill, error) {
	return call[Kill](ctx, c, http.MethodDelete, "/v1/jobs/"+segment(id), nil)
}

// KillTask ends one task for good, by its id or that id's number.
func (c *Client) KillTask(ctx context.Context, id string) (Kill, error) {
	return call[Kill](ctx, c, http.MethodDelete, "/v1/tasks/"+segment(id), nil)
}

// Set makes all of a change or none, and returns the settings in force.
func (c *Client) Set(ctx context.Context, change Settings) (Settings, error) {
	return send[Settings](ctx, c, http.MethodPatch, "/v1/settings", change)
}

// segment makes any text one part of a path, even "..".
func segment(text string) string { return strings.ReplaceAll(url.PathEscape(text), ".", "%2E") }

// retry repeats try until it succeeds, fails for good or has used up the patience.
func (c *Client) retry(ctx context.Context, try func() (Job, error)) (Job, error) {
	job, err := try()
	if transient(err) && ctx.Err() == nil && c.Warn != nil {
		c.Warn(fmt.Sprintf("%v; trying again for up to %v", err, c.Patience))
	}
	for deadline := time.Now().Add(c.Patience); transient(err) && time.Now().Before(deadline); {
		select {
		case <-ctx.Done():
			return job, ctx.Err()
		case <-time.After(retryPause):
		}
		job, err = try()
	}
	return job, err
}

// transient reports whether an error is one that a restart of the server would cause.
func transient(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusBadGateway && refusal.Status <= http.StatusGatewayTimeout
	}
	_, distrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return errors.Is(err, errNoAnswer) && !distrusted && !errors.Is(err, http.ErrSchemeMismatch)
}

func send[T any, B Submission | Settings](ctx context.Context, c *Client, method, path string, body B) (result T, err error) {
	text, err := json.Marshal(body)
	if err != nil {
		return result, err
	}
	return call[T](ctx, c, method, path, text)
}

func call[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	c.first.Do(func() {
		if c.Warn != nil && httpapi.Cleartext(request.URL.Hostname(), request.URL.Scheme == "https") {
			c.Warn("the token goes to " + c.base + " without TLS")
		}
	})
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}}
	response, err := c.http.Do(request)
	if err != nil {
		return result, fmt.Errorf("%w at %s: %w", errNoAnswer, c.base, errors.Unwrap(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return result, fmt.Errorf("%w at %s: %w", errNoAnswer, c.base, err)
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &Error{Status: response.StatusCode}
		if json.Unmarshal(answer, refusal) != nil || refusal.Message == "" {
			refusal.Message = fmt.Sprintf("%s answered %s; is that a Rheostat server's address, and does it want https?", c.base, response.Status)
		}
		return result, refusal
	}
	if err := json.Unmarshal(answer, &result); err != nil {
		return result, fmt.Errorf("%s does not answer as a Rheostat server does: %w", c.base, err)
	}
	return result, nil
}
