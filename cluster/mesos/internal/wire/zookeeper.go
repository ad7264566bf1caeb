package wire

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// contenderPrefix starts the name of each master's entry in ZooKeeper. The rest
// is a sequence number of fixed width, and the lowest leads.
const contenderPrefix = "json.info_"

// masters returns the hosts that may lead.
func (c *Client) masters(ctx context.Context) ([]string, error) {
	if c.address.path == "" {
		return c.address.hosts, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, searchTimeout, timeoutError(searchTimeout))
	defer cancel()
	conn, _, err := zk.Connect(c.address.hosts, 2*searchTimeout, zk.WithLogger(noLog{}))
	if err != nil {
		return nil, fmt.Errorf("ZooKeeper: %w", err)
	}
	// The library's calls take no context, and closing can take a second.
	context.AfterFunc(ctx, conn.Close)
	found := make(chan probeResult, 1)
	go func() {
		host, err := c.elected(conn)
		found <- probeResult{Leader{Host: host}, err}
	}()
	select {
	case <-ctx.Done():
		return nil, fmt.Errorf("ZooKeeper: %w", context.Cause(ctx))
	case leader := <-found:
		if leader.err != nil {
			return nil, fmt.Errorf("ZooKeeper: %w", leader.err)
		}
		return []string{leader.Host}, nil
	}
}

func (c *Client) elected(conn *zk.Conn) (string, error) {
	if c.address.login != "" {
		if err := conn.AddAuth("digest", []byte(c.address.login)); err != nil {
			return "", err
		}
	}
	names, _, err := conn.Children(c.address.path)
	if errors.Is(err, zk.ErrNoNode) {
		return "", fmt.Errorf("there is no %s; use the path in the masters' --zk flag", c.address.path)
	} else if err != nil {
		return "", err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, contenderPrefix) })
	if len(names) == 0 {
		return "", ErrElection
	}
	entry, _, err := conn.Get(c.address.path + "/" + slices.Min(names))
	if err != nil {
		return "", err
	}
	// mesos-go's own type would refuse the capabilities that it does not know.
	var info struct {
		Address struct {
			Hostname, IP string
			Port         int
		}
	}
	if err := json.Unmarshal(entry, &info); err != nil || info.Address.Port == 0 {
		return "", fmt.Errorf("%s/%s does not describe a Mesos master", c.address.path, slices.Min(names))
	}
	return c.Endpoint(info.Address.Hostname, info.Address.IP, info.Address.Port), nil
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
