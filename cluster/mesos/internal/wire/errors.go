package wire

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// The ways in which a master ends a subscription for good.
var (
	ErrDisplaced = errors.New("another scheduler has taken over this run's framework")
	ErrRemoved   = errors.New("the master has removed this run's framework and ended its tasks")
	// ErrRejected is any other ERROR event, such as one about an invalid role.
	ErrRejected = errors.New("the master rejects the framework")
)

// ErrElection means that masters answer, but none of them leads yet.
var ErrElection = errors.New("no master leads")

// statusError is an HTTP answer other than success.
type statusError struct {
	Status   int
	text     string
	location string
	// withSecret is set if the client has credentials.
	withSecret bool
}

func (r *statusError) Error() string {
	switch {
	case r.Status == http.StatusUnauthorized && r.withSecret:
		return "the principal or its secret is wrong (401); mesos.principal and mesos.secret_file must match an entry in Mesos's credentials file"
	case r.Status == http.StatusUnauthorized:
		return "it asks for credentials (401); set mesos.principal and mesos.secret_file"
	case r.Status == http.StatusForbidden && r.text == "":
		return "its --acls do not allow mesos.principal this call (403)"
	case r.Status == http.StatusTemporaryRedirect:
		return "it is not the leader"
	}
	return strings.TrimSuffix(fmt.Sprintf("%d %s: %s", r.Status, http.StatusText(r.Status), r.text), ": ")
}

// Status returns the HTTP status of a [statusError], or 0 for any other error.
func Status(err error) int {
	if refusal, ok := errors.AsType[*statusError](err); ok {
		return refusal.Status
	}
	return 0
}

func (c *Client) refusalOf(response *http.Response) error {
	if response.StatusCode/100 == 2 {
		return nil
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 400))
	text := strings.Join(strings.Fields(string(body)), " ")
	if strings.Contains(text, "didn't match the stream ID") {
		return ErrDisplaced
	}
	return &statusError{Status: response.StatusCode, text: text, location: response.Header.Get("Location"), withSecret: c.secret != ""}
}

// errorOf reads an ERROR event, whose text is all that tells its kinds apart.
func errorOf(message string) error {
	switch message {
	case "Framework failed over":
		return ErrDisplaced
	case "Framework has been removed":
		return ErrRemoved
	case "Framework disconnected":
		return errors.New("the master has dropped the connection")
	}
	return fmt.Errorf("%w: %s", ErrRejected, message)
}

func timeoutError(d time.Duration) error { return fmt.Errorf("no answer in %v", d) }
