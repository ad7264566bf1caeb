package influx

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// reply is any answer to a write but 204.
type reply struct {
	client  *Client
	status  int
	message string
	// retryAfter is the pause that an overloaded server asks for, or 0.
	retryAfter time.Duration
}

func (c *Client) readReply(response *http.Response) *reply {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 64<<10)) // The status is enough to act on.
	// InfluxDB 1 sets Error and 2 sets Message. 3 sets Message, or Error and Data, or sends plain text.
	var body struct {
		Message, Error string
		Data           struct {
			Message string `json:"error_message"`
		}
	}
	_ = json.Unmarshal(text, &body)
	r := &reply{client: c, status: response.StatusCode, message: cmp.Or(body.Data.Message, body.Message, body.Error, strings.TrimSpace(string(text)))}
	if r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable {
		header := response.Header.Get("Retry-After")
		if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
			r.retryAfter = max(time.Duration(seconds)*time.Second, retryPause)
		} else if at, err := http.ParseTime(header); err == nil {
			r.retryAfter = max(time.Until(at), retryPause)
		}
	}
	return r
}

func (r *reply) says(parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(strings.ToLower(r.message), part) })
}

// invalid reports whether the server found fault with the request, which may be with only some of its points.
func (r *reply) invalid() bool {
	return r.status == http.StatusBadRequest || r.status == http.StatusUnprocessableEntity
}

// temporary reports whether the same request may succeed later.
func (r *reply) temporary() bool {
	return r.status >= http.StatusInternalServerError || r.status == http.StatusTooManyRequests || r.status == http.StatusRequestTimeout
}

// droppedAll reports whether InfluxDB 1 or 2 says that it dropped every one of so many points.
func (r *reply) droppedAll(points int) bool {
	return strings.Contains(r.message+" ", fmt.Sprintf(" dropped=%d ", points))
}

func (r *reply) Error() string {
	return fmt.Sprintf("InfluxDB at %s answered %d %.300q; %s", r.client.url, r.status, r.message, r.remedy())
}

func (r *reply) remedy() string {
	bucket := r.client.bucket
	switch status := r.status; {
	case status < http.StatusMultipleChoices, status == http.StatusMethodNotAllowed:
		return wrongAddress
	case status < http.StatusBadRequest:
		return "redirects are not followed, so set influx.url to the final address"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Sprintf("set influx.token_file to a token that may write to %q (USER:PASSWORD for InfluxDB 1)", bucket)
	case status == http.StatusRequestEntityTooLarge:
		return "raise the limit on a request's size, in the server or its proxy"
	case status == http.StatusTooManyRequests:
		return "try later, or raise the server's limit on writes"
	case r.says("beyond retention", "outside retention", "retention period"):
		return "lengthen the bucket's retention, so that it reaches back to the run's start"
	case r.says("type conflict", "column type"):
		return "other data has these names, so set influx.bucket to a bucket of Rheostat's own"
	case r.says("limit exceeded", "would exceed"):
		return "raise that limit in the server, or set influx.bucket to a new bucket"
	case r.says("organization", "orgid"):
		return "set influx.org to the organisation that has the bucket"
	case r.says("retention policy not found"), status == http.StatusNotFound && r.says("bucket", "database"):
		return fmt.Sprintf("create the bucket %q, or correct influx.bucket", bucket)
	case r.says("database name", "db name"):
		return "correct influx.bucket"
	case status == http.StatusNotFound:
		return wrongAddress
	case r.says("https"):
		return "begin influx.url with https://"
	}
	return "see the server's log"
}

const wrongAddress = "that is not the write API, so set influx.url to the address of an InfluxDB 1.8 or later, such as http://head:8086"
