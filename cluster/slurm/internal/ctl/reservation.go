package ctl

import (
	"cmp"
	"context"
	"fmt"
	"os/user"
	"strings"
	"time"
)

// Reservation is what scontrol says of one.
type Reservation struct {
	Nodes  []string
	Active bool
}

// Reservations returns them all, by name.
func Reservations(ctx context.Context) (map[string]Reservation, error) {
	text, err := Run(ctx, "scontrol", "--oneliner", "show", "reservation")
	found := map[string]Reservation{}
	for line := range strings.Lines(text) {
		values := map[string]string{}
		for word := range strings.FieldsSeq(line) {
			key, value, _ := strings.Cut(word, "=")
			values[key] = cmp.Or(values[key], value) // A comment comes last.
		}
		if name := values["ReservationName"]; name != "" {
			found[name] = Reservation{Nodes: Hosts(values["Nodes"]), Active: values["State"] == "ACTIVE"}
		}
	}
	return found, err
}

// Reserve keeps new jobs off some nodes for a time from now. Those that run there go on.
// exists says whether the reservation is active already.
func Reserve(ctx context.Context, name string, nodes []string, length time.Duration, exists bool) error {
	args := []string{"update", "ReservationName=" + name, "Nodes=" + HostList(nodes), fmt.Sprint("EndTime=now+", int(length.Seconds()))}
	if !exists {
		me, err := user.Current()
		if err != nil {
			return err
		}
		args[0] = "create"
		args = append(args, "StartTime=now", "Users="+me.Username, "Flags=IGNORE_JOBS,OVERLAP")
	}
	_, err := Run(ctx, "scontrol", args...)
	return err
}

// Unreserve deletes a reservation.
func Unreserve(ctx context.Context, name string) error {
	_, err := Run(ctx, "scontrol", "delete", "ReservationName="+name)
	return err
}
