package mesostest

import (
	"context"
	"net"
	"net/http"
	"testing"
)

// memoryNetwork connects by pipes, so that it works in a synctest bubble.
type memoryNetwork struct {
	t     testing.TB
	ports map[string]*port
}

func (n memoryNetwork) serve(handler http.Handler) *port {
	p := &port{t: n.t, tcp: net.TCPAddr{IP: net.ParseIP(loopback), Port: 5050 + len(n.ports)}, handler: handler}
	n.ports[p.addr()] = p
	return p
}

func (n memoryNetwork) equip(c *client) {
	c.http.Timeout = 0
	c.http.Transport.(*http.Transport).DialContext = func(_ context.Context, _, addr string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go n.ports[addr].converse(theirs)
		return ours, nil
	}
}
