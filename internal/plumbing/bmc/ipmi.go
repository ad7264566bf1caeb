package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// ipmi speaks through ipmitool.
type ipmi struct {
	program, host, password string
	options                 []string
}

func newIPMI(address *url.URL, login credentials) (Client, error) {
	program, err := exec.LookPath("ipmitool")
	if err != nil {
		return nil, fmt.Errorf("IPMI needs ipmitool; install it, or use Redfish: %w", err)
	}
	// -E takes the password from a variable, which other users cannot see.
	options := []string{"-I", "lanplus", "-H", address.Hostname(), "-p", cmp.Or(address.Port(), "623"), "-U", login.user, "-E"}
	if suite := address.Query().Get("cipher"); suite != "" {
		options = append(options, "-C", suite)
	}
	return ipmi{program, address.Host, login.password, options}, nil
}

func (c ipmi) run(ctx context.Context, command ...string) (string, error) {
	tool := exec.CommandContext(ctx, c.program, slices.Concat(c.options, command)...)
	var complaint strings.Builder
	tool.Env, tool.Stderr, tool.WaitDelay = append(os.Environ(), "IPMITOOL_PASSWORD="+c.password), &complaint, time.Second
	output, err := tool.Output()
	// A process that reaps all its children leaves no status, so the output must tell.
	if err != nil && (!errors.Is(err, syscall.ECHILD) || len(output) == 0) {
		return "", fmt.Errorf("ipmitool %s on %s: %s (%w)", strings.Join(command, " "), c.host, strings.Join(strings.Fields(complaint.String()), " "), cmp.Or(ctx.Err(), err))
	}
	return string(output), nil
}

// The mean that is printed too may span weeks.
var powerReading = regexp.MustCompile(`(?s)Instantaneous power reading:\s+([1-9]\d*) Watts.*Power reading state is:\s+activated`)

func (c ipmi) Watts(ctx context.Context) (units.Watts, error) {
	output, err := c.run(ctx, "dcmi", "power", "reading")
	if err != nil && strings.Contains(err.Error(), "Invalid command") {
		return 0, fmt.Errorf("%w: %w", ErrNoReading, err)
	} else if err != nil {
		return 0, err
	}
	found := powerReading.FindStringSubmatch(output)
	if found == nil {
		return 0, ErrNoReading
	}
	watts, err := strconv.Atoi(found[1])
	return units.Watts(watts), err
}

func (c ipmi) IsOn(ctx context.Context) (bool, error) {
	output, err := c.run(ctx, "chassis", "power", "status")
	return !strings.Contains(output, "Power is off"), err
}

func (c ipmi) PowerOn(ctx context.Context) error { return c.set(ctx, true, "on") }

func (c ipmi) Shutdown(ctx context.Context) error { return c.set(ctx, false, "soft") }

func (c ipmi) set(ctx context.Context, on bool, control string) error {
	if is, err := c.IsOn(ctx); err != nil || is == on {
		return err
	}
	_, err := c.run(ctx, "chassis", "power", control)
	return err
}
