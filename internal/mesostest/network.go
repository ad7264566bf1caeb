package mesostest

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
)

// network gives masters and agents their addresses. Recordings are replayed on
// one that has no sockets, so that they can run in virtual time.
type network interface {
	serve(http.Handler) *port
	// equip lets a client reach what is served.
	equip(*client)
	close()
}

// port is a place where a process listens. It stays bound while the process is
// down, so that nothing else takes it, and then drops every connection at once.
type port struct {
	net.Listener
	tcp net.TCPAddr

	mu    sync.Mutex
	down  bool
	conns map[net.Conn]bool
}

func (p *port) addr() string { return p.tcp.String() }

func (p *port) isOpen() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.down
}

func (p *port) setOpen(open bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.down = !open; p.down {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
}

// Accept implements [net.Listener].
func (p *port) Accept() (net.Conn, error) {
	for {
		conn, err := p.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if p.admit(conn) {
			return conn, nil
		}
		_ = conn.Close()
	}
}

func (p *port) admit(conn net.Conn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.down {
		p.conns[conn] = true
	}
	return !p.down
}

func (p *port) forget(conn net.Conn, state http.ConnState) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if state == http.StateClosed {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, conn)
	}
}

type loopbackNetwork struct {
	t testing.TB
	// secure is a stopped server that lends its certificate, or nil without TLS.
	secure *httptest.Server
	caFile string

	mu      sync.Mutex
	servers []*http.Server
}

func newLoopback(t testing.TB, withTLS bool) *loopbackNetwork {
	l := &loopbackNetwork{t: t}
	if withTLS {
		l.secure = httptest.NewTLSServer(nil)
		l.secure.Close()
		l.caFile = filepath.Join(t.TempDir(), "ca.pem")
		must(t, os.WriteFile(l.caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: l.secure.Certificate().Raw}), 0o600))
	}
	return l
}

// CAFile returns the file with the certificate that signs the cluster's under
// [Options.TLS]. That one is valid for 127.0.0.1.
func (m *Master) CAFile() string { return m.network.(*loopbackNetwork).caFile }

func (l *loopbackNetwork) equip(c *client) {
	if l.secure != nil {
		c.scheme = "https"
		c.http.Transport.(*http.Transport).TLSClientConfig = l.secure.Client().Transport.(*http.Transport).TLSClientConfig
	}
}

func (l *loopbackNetwork) serve(handler http.Handler) *port {
	listener, err := net.Listen("tcp", loopback+":0")
	must(l.t, err)
	p := &port{Listener: listener, tcp: *listener.Addr().(*net.TCPAddr), conns: map[net.Conn]bool{}}
	if listener = p; l.secure != nil {
		listener = tls.NewListener(p, l.secure.TLS)
	}
	server := &http.Server{Handler: handler, ConnState: p.forget, ErrorLog: log.New(io.Discard, "", 0)}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.servers = append(l.servers, server)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			l.t.Errorf("test master: %v", err)
		}
	}()
	return p
}

func (l *loopbackNetwork) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, server := range l.servers {
		_ = server.Close()
	}
}
