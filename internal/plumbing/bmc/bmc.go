// Package bmc reads a server's power from its management controller, and switches the
// server on and off, by Redfish or IPMI. It never sets a power limit, since some
// controllers cut the power when one is missed.
package bmc

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// ErrNoReading is the error of a controller that answers, but gives no watts.
var ErrNoReading = errors.New("the BMC gives no reading of the server's power")

// Config says where a controller is.
type Config struct {
	// Address is https://HOST for Redfish, or ipmi://HOST. Redfish's may go on to a system's
	// path, and IPMI's may end in ?cipher=N. A bare HOST means Redfish.
	Address string
	// CredentialsFile holds one line, USER:PASSWORD.
	CredentialsFile string
	// CAFile has the certificates to trust in place of the system's. Insecure trusts any.
	CAFile   string
	Insecure bool
}

// Client is one server's controller. It is not safe for concurrent use, and a call
// can take seconds.
type Client interface {
	// Watts returns what the whole server draws now. It is never 0.
	Watts(context.Context) (units.Watts, error)
	// IsOn reports false only once the power is off: a server that is shutting down is on.
	IsOn(context.Context) (bool, error)
	// PowerOn and Shutdown only ask: poll IsOn for the result. Either does nothing where the
	// power is already as wanted. Shutdown goes through the operating system.
	PowerOn(context.Context) error
	Shutdown(context.Context) error
}

// Protocol returns "ipmi" or "redfish".
func (c Config) Protocol() string {
	if strings.HasPrefix(strings.ToLower(c.Address), "ipmi:") {
		return "ipmi"
	}
	return "redfish"
}

// New checks the settings and reads the files. It does not call the controller.
func New(c Config) (Client, error) {
	if !strings.Contains(c.Address, "://") {
		c.Address = "https://" + c.Address
	}
	// These errors do not quote the address, which may hold a password.
	address, err := url.Parse(c.Address)
	switch {
	case strings.Contains(c.Address, "@"):
		return nil, errors.New("a BMC's user and password go in its credentials file, not in its address")
	case err != nil || address.Hostname() == "":
		return nil, errAddress
	}
	login, err := readCredentials(c.CredentialsFile)
	if err != nil {
		return nil, err
	}
	if c.Protocol() == "ipmi" {
		return newIPMI(address, login)
	}
	return newRedfish(address, login, c)
}

var errAddress = errors.New("a BMC's address is https://HOST for Redfish, or ipmi://HOST")

type credentials struct{ user, password string }

func readCredentials(path string) (credentials, error) {
	if path == "" {
		return credentials{}, errors.New("a BMC needs a credentials file, with the one line USER:PASSWORD")
	}
	data, err := input.ReadFile(path, 1<<20)
	if err != nil {
		return credentials{}, err
	}
	if data, err = io.ReadAll(input.Text(strings.NewReader(string(data)))); err != nil {
		return credentials{}, input.In(path, err)
	}
	line := strings.TrimSpace(string(data))
	user, password, _ := strings.Cut(line, ":")
	if user == "" || password == "" || strings.ContainsAny(line, "\n\x00") {
		return credentials{}, input.In(path, errors.New("write the one line USER:PASSWORD"))
	}
	return credentials{strings.TrimSpace(user), strings.TrimSpace(password)}, nil
}
