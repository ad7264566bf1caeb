package mesostest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"
)

// client is the part of a [Cluster] that needs only the masters' HTTP API.
type client struct {
	t           testing.TB
	http        *http.Client
	scheme      string
	addrs       []string
	credentials map[string]string
}

func newClient(t testing.TB, options Options) client {
	transport := &http.Transport{DisableKeepAlives: true}
	return client{t: t, http: &http.Client{Transport: transport, Timeout: patience}, scheme: "http", credentials: options.Credentials}
}

// Addrs implements [Cluster].
func (c *client) Addrs() []string { return c.addrs }

// Addr implements [Cluster].
func (c *client) Addr() string { return c.addrs[0] }

// Operator implements [Cluster]. It waits for a leader.
func (c *client) Operator(call *master.Call) *master.Response {
	c.t.Helper()
	var status int
	var body []byte
	testenv.Await(c.t, "a leading master", func() bool {
		for _, addr := range c.addrs {
			var err error
			// A real master answers 404 until it has set up its endpoints.
			status, body, err = c.post(addr, call)
			if err == nil && status != http.StatusServiceUnavailable && status != http.StatusNotFound {
				return true
			}
		}
		return false
	})
	var response master.Response
	if status >= http.StatusMultipleChoices {
		c.t.Fatalf("%v: status %d: %s", call.Type, status, body)
	} else if err := response.Unmarshal(body); err != nil {
		c.t.Fatalf("%v: %v", call.Type, err)
	}
	return &response
}

func (c *client) post(addr string, call *master.Call) (status int, body []byte, err error) {
	if body, err = call.Marshal(); err != nil {
		return http.StatusBadRequest, fmt.Append(nil, err), nil
	}
	request, err := http.NewRequest(http.MethodPost, c.scheme+"://"+addr+"/api/v1", bytes.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", protobufType)
	request.Header.Set("Accept", protobufType)
	for principal, secret := range c.credentials {
		request.SetBasicAuth(principal, secret)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err = io.ReadAll(response.Body)
	return response.StatusCode, body, err
}

func (c *client) agents() []master.Response_GetAgents_Agent {
	c.t.Helper()
	return c.Operator(&master.Call{Type: master.Call_GET_AGENTS}).GetAgents.GetAgents()
}

// Reserved implements [Cluster].
func (c *client) Reserved() []mesos.Resource {
	c.t.Helper()
	var reserved []mesos.Resource
	for _, agent := range c.agents() {
		for _, r := range agent.TotalResources {
			if len(r.Reservations) > 0 {
				reserved = append(reserved, r)
			}
		}
	}
	return reserved
}

// ScheduleMaintenance implements [Cluster].
func (c *client) ScheduleMaintenance(start time.Time, length time.Duration, nodes ...Node) {
	c.t.Helper()
	window := maintenance.Window{Unavailability: mesos.Unavailability{
		Start:    mesos.TimeInfo{Nanoseconds: start.UnixNano()},
		Duration: &mesos.DurationInfo{Nanoseconds: length.Nanoseconds()},
	}}
	for _, n := range nodes {
		window.MachineIDs = append(window.MachineIDs, mesos.MachineID{Hostname: new(n.Host()), IP: new(loopback)})
	}
	update := new(master.Call_UpdateMaintenanceSchedule)
	if len(nodes) > 0 {
		update.Schedule.Windows = []maintenance.Window{window}
	}
	c.Operator(&master.Call{Type: master.Call_UPDATE_MAINTENANCE_SCHEDULE, UpdateMaintenanceSchedule: update})
}
