package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"
)

// contenderPrefix starts the name of each master's entry in ZooKeeper. The rest
// is a sequence number of fixed width, and the lowest leads.
const contenderPrefix = "json.info_"

// contender is a master as ZooKeeper has it. mesos-go's own type would refuse the
// capabilities that it does not know.
type contender struct {
	Address struct {
		Hostname, IP string
		Port         int
	}
}

// masters returns the hosts that may lead.
func (c *Client) masters(ctx context.Context) ([]string, error) {
	if c.address.path == "" {
		return c.address.hosts, nil
	}
	found, err := c.contenders(ctx, 1)
	if err != nil {
		return nil, err
	}
	at := found[0].Address
	return []string{c.Endpoint(at.Hostname, at.IP, at.Port)}, nil
}

// Heads returns the names and addresses of ZooKeeper's servers and of every master that
// can be known of.
func (c *Client) Heads(ctx context.Context) (heads []string, err error) {
	leader, err := c.FindLeader(ctx)
	if err != nil {
		return nil, err
	}
	// The address that reaches the leader may be a proxy's.
	answer, err := c.Operate(ctx, leader.Host, calls.GetMaster())
	if err != nil {
		return nil, err
	}
	self := answer.GetGetMaster().GetMasterInfo()
	heads = []string{self.GetHostname(), self.GetAddress().GetIP()}
	for _, address := range append([]string{leader.Host}, c.address.hosts...) {
		host, _, _ := net.SplitHostPort(address)
		heads = append(heads, cmp.Or(host, address))
	}
	if c.address.path == "" {
		return heads, nil
	}
	found, err := c.contenders(ctx, math.MaxInt)
	for _, master := range found {
		heads = append(heads, master.Address.Hostname, master.Address.IP)
	}
	return heads, err
}

// contenders returns at most so many masters, the leader first.
func (c *Client) contenders(ctx context.Context, most int) ([]contender, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, timeoutError(searchTimeout))
	defer cancel()
	conn, _, err := zk.Connect(c.address.hosts, 2*searchTimeout, zk.WithLogger(noLog{}))
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper: %w", err)
	}
	// The library's calls take no context, and closing can take a second.
	context.AfterFunc(ctx, conn.Close)
	var found []contender
	done := make(chan error, 1)
	go func() {
		var err error
		found, err = c.read(conn, most)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("ZooKeeper: %w", context.Cause(ctx))
	case err := <-done:
		if err != nil {
			return nil, fmt.Errorf("ZooKeeper: %w", err)
		}
		return found, nil
	}
}

func (c *Client) read(conn *zk.Conn, most int) ([]contender, error) {
	if c.address.login != "" {
		if err := conn.AddAuth("digest", []byte(c.address.login)); err != nil {
			return nil, err
		}
	}
	names, _, err := conn.Children(c.address.path)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, fmt.Errorf("there is no %s; use the path in the masters' --zk flag", c.address.path)
	} else if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, contenderPrefix) })
	if len(names) == 0 {
		return nil, ErrElection
	}
	slices.Sort(names)
	found := make([]contender, min(len(names), most))
	for i := range found {
		entry, _, err := conn.Get(c.address.path + "/" + names[i])
		if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(entry, &found[i]); err != nil || found[i].Address.Port == 0 {
			return nil, fmt.Errorf("%s/%s does not describe a Mesos master", c.address.path, names[i])
		}
	}
	return found, nil
}

// Endpoint returns where to reach a master or agent: by name under TLS, because
// its certificate has that, and otherwise by the address that Mesos itself uses.
func (c *Client) Endpoint(name, ip string, port int) string {
	if c.address.tls {
		return net.JoinHostPort(cmp.Or(name, ip), strconv.Itoa(port))
	}
	return net.JoinHostPort(cmp.Or(ip, name), strconv.Itoa(port))
}

// noLog keeps the ZooKeeper library off standard error.
type noLog struct{}

func (noLog) Printf(string, ...any) {}
