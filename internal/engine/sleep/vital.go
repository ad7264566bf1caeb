package sleep

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// vitalHosts says, by each of its names and addresses, what a host runs that must stay on.
type vitalHosts map[string]string

// Vet finds out which of some nodes must stay on, before the core hears of them. Nodes that
// join later are found out when their turn comes.
func (b *Board) Vet(ctx context.Context, nodes []scheduler.NodeInfo) error {
	vital, err := b.vitalHosts(ctx)
	if err != nil {
		return err
	}
	var lookups errgroup.Group
	lookups.SetLimit(atOnce)
	for _, info := range nodes {
		lookups.Go(func() error {
			if why := vital.refuse(ctx, info); why != nil {
				b.mu.Lock()
				defer b.mu.Unlock()
				b.node(info.Name).vital = true
				b.warn("%s stays on: %v", info.Name, why)
			}
			return nil
		})
	}
	return lookups.Wait()
}

func (b *Board) vitalHosts(ctx context.Context) (vitalHosts, error) {
	heads, err := b.cluster.Heads(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot tell which hosts the masters are on: %w", err)
	}
	self, err := os.Hostname()
	addresses, unlisted := net.InterfaceAddrs()
	if err != nil || unlisted != nil {
		return nil, fmt.Errorf("cannot tell which host the scheduler is on: %w", cmp.Or(err, unlisted))
	}
	own := []string{self, "localhost"}
	for _, address := range addresses {
		ip, _, _ := strings.Cut(address.String(), "/")
		own = append(own, ip)
	}
	vital := vitalHosts{}
	vital.add(ctx, heads, "a master or ZooKeeper")
	vital.add(ctx, own, "the scheduler")
	return vital, nil
}

func (v vitalHosts) add(ctx context.Context, hosts []string, runs string) {
	for _, host := range hosts {
		for _, alias := range aliases(ctx, host) {
			v[alias] = runs
		}
	}
}

// refuse returns why a node must stay on, or nil.
func (v vitalHosts) refuse(ctx context.Context, info scheduler.NodeInfo) error {
	for _, alias := range aliases(ctx, cmp.Or(info.Address, info.Host)) {
		if runs, vital := v[alias]; vital {
			return fmt.Errorf("its host runs %s", runs)
		}
	}
	return nil
}

// aliases returns a host's short name and its addresses.
func aliases(ctx context.Context, host string) []string {
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host) // An unknown name is compared as a name.
	return append(addresses, strings.ToLower(short(host)))
}

// short returns a host's name without its domain. An address stays whole.
func short(host string) string {
	if net.ParseIP(host) == nil {
		host, _, _ = strings.Cut(host, ".")
	}
	return host
}
