package bmc

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	serviceRoot  = link("/redfish/v1")
	replyTimeout = 15 * time.Second
	largestReply = 4 << 20
)

// ErrRefused is the error of a wrong user or password. Controllers lock an account
// after a few, so callers should be slow to try again.
var ErrRefused = errors.New("the BMC refuses the user or password in the credentials file")

// link is a resource's path.
type link string

func (l *link) UnmarshalJSON(text []byte) error {
	var reference struct {
		Path string `json:"@odata.id"`
	}
	err := json.Unmarshal(text, &reference)
	*l = link(strings.TrimSuffix(reference.Path, "/"))
	return err
}

// resource has what we use of every kind of resource. What is absent or null is 0.
type resource struct {
	Systems, Chassis, Power, EnvironmentMetrics link
	Members                                     []link
	Links                                       struct{ Chassis, ComputerSystems []link }
	SystemType, ChassisType, PowerState         string
	Actions                                     struct {
		Reset struct{ Target string } `json:"#ComputerSystem.Reset"`
	}
	PowerControl []struct{ PowerConsumedWatts units.Watts }
	PowerWatts   struct{ Reading units.Watts }
}

// watts takes the first PowerControl alone: any others are parts of it.
func (r resource) watts() units.Watts {
	if len(r.PowerControl) > 0 {
		return r.PowerControl[0].PowerConsumedWatts
	}
	return r.PowerWatts.Reading
}

// redfish uses basic authentication, since a crash would leak one of the few sessions.
type redfish struct {
	http   http.Client
	origin url.URL
	login  credentials
	// system is the server, and meter is where its watts are. Each is found once.
	system, meter link
}

func newRedfish(address *url.URL, login credentials, c Config) (Client, error) {
	if address.Scheme != "https" && (address.Scheme != "http" || httpapi.Cleartext(address.Hostname(), false)) {
		return nil, errAddress
	}
	secure := &tls.Config{InsecureSkipVerify: c.Insecure}
	if c.CAFile != "" {
		var err error
		if secure, err = httpapi.Trusting(c.CAFile); err != nil {
			return nil, err
		}
	}
	client := &redfish{http: httpapi.NewClient(secure, replyTimeout), origin: url.URL{Scheme: address.Scheme, Host: address.Host}, login: login}
	// Some controllers redirect to add a slash. The password goes nowhere else.
	client.http.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		if len(earlier) > 1 || next.Method != earlier[0].Method || next.URL.Scheme != address.Scheme || next.URL.Host != address.Host {
			return http.ErrUseLastResponse
		}
		return nil
	}
	if strings.Contains(address.Path, "/Systems/") {
		client.system = link(strings.TrimSuffix(address.Path, "/"))
	}
	return client, nil
}

var errNotFound = errors.New("not found")

func (c *redfish) call(ctx context.Context, method string, path link, body []byte) ([]byte, error) {
	address := c.origin
	address.Path = string(path)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(c.login.user, c.login.password)
	request.Header.Set("Accept", "application/json")
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	response, err := c.http.Do(request)
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, fmt.Errorf("%w; give the BMC's certificate as its ca_file", err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return nil, fmt.Errorf("%s: %w", address.Host, ErrRefused)
	case status == http.StatusNotFound:
		return nil, fmt.Errorf("%s: %w", &address, errNotFound)
	case status >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("%s: the BMC answers %s", &address, response.Status)
	}
	return io.ReadAll(io.LimitReader(response.Body, largestReply))
}

func (c *redfish) get(ctx context.Context, path link) (r resource, err error) {
	if path == "" {
		return r, fmt.Errorf("%s: a link of its Redfish service is %w", c.origin.Host, errNotFound)
	}
	body, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return r, err
	}
	// Vendors give other types to some fields that we do not use in that resource.
	if err = json.Unmarshal(body, &r); err != nil && !errors.As(err, new(*json.UnmarshalTypeError)) {
		return r, fmt.Errorf("%s%s is not Redfish: %w", c.origin.Host, path, err)
	}
	return r, nil
}

// follow is get for a link that may be absent or lead nowhere.
func (c *redfish) follow(ctx context.Context, path link) (resource, error) {
	r, err := c.get(ctx, path)
	if errors.Is(err, errNotFound) {
		err = nil
	}
	return r, err
}

// server returns the one system that is the server: a GPU tray or a network card can
// be a system too. Among several it does not guess, since it might switch off the wrong one.
func (c *redfish) server(ctx context.Context) (resource, error) {
	if c.system == "" {
		root, err := c.get(ctx, serviceRoot)
		if err != nil {
			return resource{}, err
		}
		all, err := c.get(ctx, root.Systems)
		if err != nil {
			return resource{}, err
		}
		var servers []link
		for _, path := range all.Members {
			if system, err := c.get(ctx, path); err != nil {
				return resource{}, err
			} else if len(all.Members) == 1 || system.Actions.Reset.Target != "" && system.SystemType != "DPU" {
				servers = append(servers, path)
			}
		}
		if len(servers) != 1 {
			return resource{}, fmt.Errorf("%s has the systems %v; end its address with this server's", c.origin.Host, all.Members)
		}
		c.system = servers[0]
	}
	return c.get(ctx, c.system)
}

func (c *redfish) Watts(ctx context.Context) (units.Watts, error) {
	if c.meter == "" {
		return c.findMeter(ctx)
	}
	meter, err := c.get(ctx, c.meter)
	if err != nil || meter.watts() <= 0 {
		return 0, cmp.Or(err, ErrNoReading)
	}
	return meter.watts(), nil
}

// parts are the types of chassis whose watts are not a whole server's.
var parts = []string{"Card", "Component", "Module", "StorageEnclosure", "Zone"}

// findMeter looks for a chassis that holds this server and no other, first among those
// that the server names.
func (c *redfish) findMeter(ctx context.Context) (units.Watts, error) {
	system, err := c.server(ctx)
	if err != nil {
		return 0, err
	}
	root, err := c.get(ctx, serviceRoot)
	if err != nil {
		return 0, err
	}
	all, err := c.follow(ctx, root.Chassis)
	if err != nil {
		return 0, err
	}
	for i, path := range slices.Concat(system.Links.Chassis, all.Members) {
		chassis, err := c.follow(ctx, path)
		if err != nil {
			return 0, err
		}
		holds, named := chassis.Links.ComputerSystems, i < len(system.Links.Chassis)
		ours := slices.Equal(holds, []link{c.system}) || named && len(holds) == 0
		if !ours || slices.Contains(parts, chassis.ChassisType) {
			continue
		}
		for _, path := range []link{chassis.Power, chassis.EnvironmentMetrics} {
			if meter, err := c.follow(ctx, path); err != nil {
				return 0, err
			} else if meter.watts() > 0 {
				c.meter = path
				return meter.watts(), nil
			}
		}
	}
	return 0, ErrNoReading
}

func (c *redfish) IsOn(ctx context.Context) (bool, error) {
	system, err := c.server(ctx)
	return system.PowerState != "Off", err
}

func (c *redfish) PowerOn(ctx context.Context) error { return c.reset(ctx, true, "On") }

func (c *redfish) Shutdown(ctx context.Context) error { return c.reset(ctx, false, "GracefulShutdown") }

func (c *redfish) reset(ctx context.Context, on bool, how string) error {
	system, err := c.server(ctx)
	switch {
	case err != nil || (system.PowerState != "Off") == on:
		return err
	case system.Actions.Reset.Target == "":
		return fmt.Errorf("%s offers no way to switch %s", c.origin.Host, c.system)
	}
	_, err = c.call(ctx, http.MethodPost, link(system.Actions.Reset.Target), fmt.Appendf(nil, `{"ResetType":%q}`, how))
	return err
}
