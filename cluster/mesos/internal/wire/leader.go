package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	schedcalls "github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"
)

const (
	searchTimeout = 5 * time.Second
	maxRedirects  = 3
)

// Leader is the master that leads.
type Leader struct{ Host, Version string }

// probeResult is what one master said when asked whether it leads.
type probeResult struct {
	Leader
	err error
}

// FindLeader looks once for the leading master. A redirect is followed, with
// the credentials, only when none of the masters that the user or ZooKeeper
// named leads, and never from TLS to plain HTTP.
func (c *Client) FindLeader(ctx context.Context) (Leader, error) {
	hosts, err := c.masters(ctx)
	if err != nil {
		return Leader{}, err
	}
	var failures []probeResult
	for hop := 0; len(hosts) > 0 && hop <= maxRedirects; hop++ {
		leader, others := c.poll(ctx, hosts)
		if leader.Host != "" {
			return leader, nil
		}
		failures = append(failures, others...)
		hosts = redirects(failures)
	}
	return Leader{}, c.explain(failures)
}

// poll asks all the hosts at once, so that dead ones cost no time while one leads.
func (c *Client) poll(ctx context.Context, hosts []string) (Leader, []probeResult) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, timeoutError(searchTimeout))
	defer cancel()
	results := make(chan probeResult, len(hosts))
	for _, host := range hosts {
		go func() {
			answer, err := c.Operate(ctx, host, calls.GetVersion())
			if err == nil && answer.GetVersion == nil {
				err = errors.New("the answer is not Mesos's; check the port")
			}
			results <- probeResult{Leader{host, answer.GetGetVersion().GetVersionInfo().Version}, err}
		}()
	}
	var failures []probeResult
	for range hosts {
		found := <-results
		if found.err == nil {
			return found.Leader, nil
		}
		failures = append(failures, found)
	}
	slices.SortFunc(failures, func(a, b probeResult) int { return strings.Compare(a.Host, b.Host) })
	return Leader{}, failures
}

// redirects returns the hosts that masters point to and that have not been asked.
func redirects(asked []probeResult) (hosts []string) {
	for _, found := range asked {
		refusal, ok := errors.AsType[*statusError](found.err)
		if !ok || refusal.Status != http.StatusTemporaryRedirect {
			continue
		}
		to, err := url.Parse(refusal.location)
		if err != nil || !isHostPort(to.Host) || !strings.HasSuffix(to.Path, operatorPath) {
			continue
		}
		if !slices.Contains(hosts, to.Host) && !slices.ContainsFunc(asked, func(f probeResult) bool { return f.Host == to.Host }) {
			hosts = append(hosts, to.Host)
		}
	}
	return hosts
}

// explain gives what each master answered, and names it unless the address does.
func (c *Client) explain(failures []probeResult) error {
	var answers []string
	electing := false
	for _, found := range failures {
		err := found.err
		if found.Host != c.String() {
			err = fmt.Errorf("%s: %w", found.Host, err)
		}
		switch Status(err) {
		case http.StatusUnauthorized:
			return err
		case http.StatusTemporaryRedirect, http.StatusServiceUnavailable:
			electing = true
		}
		answers = append(answers, err.Error())
	}
	if electing {
		return fmt.Errorf("%w (%s)", ErrElection, strings.Join(answers, "; "))
	}
	return errors.New(strings.Join(answers, "; "))
}

// CheckCredentials tries the scheduler API, which a master may guard apart from
// the operator's. The call is for a framework that does not exist, so it has no
// effect; a master that says so has let it in.
func (c *Client) CheckCredentials(ctx context.Context, leader string) error {
	call := schedcalls.Reconcile().With(schedcalls.Framework("rheostat.probe"))
	err := c.exchange(ctx, leader, schedulerPath, c.header(true), call, new(sched.Response))
	if Status(err) == http.StatusBadRequest {
		return nil
	}
	return err
}
