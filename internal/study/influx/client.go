// Package influx sends runs to InfluxDB, live or afterwards. Both ways yield
// the same points, so sending a run twice changes nothing.
package influx

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	influxdb2 "github.com/influxdata/influxdb-client-go/v2"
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

// apiPath is what an address that was copied from InfluxDB's manual has beyond the server's own.
var apiPath = regexp.MustCompile(`(/api/v[23])?(/write(_lp)?)?/*$`)

// New checks settings that have been loaded. It does not reach the database.
func New(settings configs.Influx) (*Client, error) {
	address, err := url.Parse(settings.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("influx.url must be the database's address, such as http://head:8086")
	}
	if address.User != nil {
		return nil, errors.New("influx.url is stored with the run, so it must not hold a password; put USER:PASSWORD in the file that influx.token_file names")
	}
	if address.RawQuery != "" {
		return nil, errors.New("influx.url must end before its '?'; give the rest as influx.bucket, influx.org and influx.token_file")
	}
	address = &url.URL{Scheme: address.Scheme, Host: address.Host, Path: apiPath.ReplaceAllString(address.Path, "")}
	options := influxdb2.DefaultOptions().SetApplicationName("rheostat").SetHTTPClient(&http.Client{
		Timeout: requestTimeout,
		// The token must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	api := influxdb2.NewClientWithOptions(address.String(), settings.Token, options)
	return &Client{api, address, settings.Org, settings.Bucket, settings.Token != ""}, nil
}

// String names the bucket and its database.
func (c *Client) String() string { return fmt.Sprintf("bucket %q of InfluxDB at %s", c.bucket, c.url) }

// SendsTokenAway reports whether writes take a token to another machine.
func (c *Client) SendsTokenAway() bool {
	return c.hasToken && httpapi.Cleartext(c.url.Hostname(), false)
}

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
func (c *Client) Ping(ctx context.Context) error { return c.sender(func(string) {}).ping(ctx) }

// post makes one request. Its error is a [*reply], unless there was none.
func (c *Client) post(ctx context.Context, lines []byte) error {
	service := c.api.HTTPService()
	query := url.Values{"org": {c.org}, "bucket": {c.bucket}, "precision": {"ns"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, service.ServerAPIURL()+"write?"+query.Encode(), bytes.NewReader(lines))
	if err != nil {
		return err
	}
	response, err := service.DoHTTPRequestWithResponse(request, nil)
	if err != nil {
		return c.unreachable(cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	// Any other success comes from some page that is not the write API.
	if response.StatusCode == http.StatusNoContent {
		return nil
	}
	return c.readReply(response)
}

func (c *Client) unreachable(err error) error {
	remedy := "check influx.url and that the server is running"
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		remedy = "name the certificate of its authority in the variable SSL_CERT_FILE"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		remedy = "give the server a current certificate for the host in influx.url"
	case errors.Is(err, http.ErrSchemeMismatch):
		remedy = "begin influx.url with http://"
	}
	return fmt.Errorf("cannot reach InfluxDB at %s (%w); %s", c.url, err, remedy)
}
