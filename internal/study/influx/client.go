// Package influx sends runs to InfluxDB, live or afterwards. Both ways yield
// the same points, so sending a run twice changes nothing.
package influx

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	influxdb2 "github.com/influxdata/influxdb-client-go/v2"
	influxhttp "github.com/influxdata/influxdb-client-go/v2/api/http"
	influxlog "github.com/influxdata/influxdb-client-go/v2/log"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/httpapi"
)

// requestTimeout bounds each request to the database.
const requestTimeout = 15 * time.Second

// The client library would otherwise print each failure over the progress display.
func init() { influxlog.Log = nil }

// Client writes to one bucket.
type Client struct {
	api         influxdb2.Client
	url         *url.URL
	org, bucket string
	hasToken    bool
}

// New checks settings that [configs.Load] has resolved. It does not reach the database.
func New(settings configs.Influx) (*Client, error) {
	address, err := url.Parse(settings.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("influx.url must be the database's address, such as http://head:8086")
	}
	if address.User != nil {
		return nil, errors.New("influx.url is stored with the run, so it must not hold a password; put USER:PASSWORD in the file that influx.token_file names")
	}
	options := influxdb2.DefaultOptions().SetApplicationName("rheostat").SetHTTPClient(&http.Client{
		Timeout: requestTimeout,
		// The token must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	api := influxdb2.NewClientWithOptions(settings.URL, settings.Token, options)
	return &Client{api, address, settings.Org, settings.Bucket, settings.Token != ""}, nil
}

// String names the bucket and its database.
func (c *Client) String() string { return fmt.Sprintf("bucket %q of InfluxDB at %s", c.bucket, c.url) }

// Warning is not empty if the token would leave this machine without TLS.
func (c *Client) Warning() string {
	host := c.url.Hostname()
	if !c.hasToken || !httpapi.Cleartext(host, c.url.Scheme == "https") {
		return ""
	}
	return fmt.Sprintf("the InfluxDB token goes to %s without TLS; use an https address in influx.url", host)
}

// Ping checks that the database answers, takes the token and has the bucket.
// It stores nothing.
func (c *Client) Ping(ctx context.Context) error {
	// Only a write is checked against the token and the bucket. This one has no point.
	return c.write(ctx, "# ping\n")
}

// refusal is an answer that sending the same points again would not change.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// write sends lines of line protocol. Its error has the remedy.
func (c *Client) write(ctx context.Context, lines string) error {
	err := c.api.WriteAPIBlocking(c.org, c.bucket).WriteRecord(ctx, lines)
	var answer *influxhttp.Error
	if !errors.As(err, &answer) {
		return err
	}
	if answer.StatusCode == 0 {
		return fmt.Errorf("cannot reach InfluxDB at %s (%w); check influx.url and that the server is running", c.url, cmp.Or(errors.Unwrap(answer.Err), err))
	}
	err = fmt.Errorf("InfluxDB at %s answered %d %.200q", c.url, answer.StatusCode, answer.Message)
	switch status := answer.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%w; set influx.token_file to a token that may write to %q (USER:PASSWORD for InfluxDB 1)", err, c.bucket)
	case status == http.StatusNotFound:
		return fmt.Errorf("%w; create the bucket %q or correct influx.bucket and influx.org (InfluxDB must be 1.8 or later)", err, c.bucket)
	case status < http.StatusBadRequest:
		return fmt.Errorf("%w; redirects are not followed, so set influx.url to the final address", err)
	case status < http.StatusInternalServerError && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout:
		return refusal{fmt.Errorf("%w; use a bucket of Rheostat's own, whose retention reaches back to the run's start", err)}
	}
	return fmt.Errorf("%w; see the server's log", err)
}
