package mesostest

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// network gives masters and agents their addresses until the test ends.
// Recordings are replayed on one that has no sockets, to run in virtual time.
type network interface {
	serve(http.Handler) *port
	// equip lets a client reach what is served.
	equip(*client)
}

type loopbackNetwork struct {
	t testing.TB
	// secure is a stopped server that lends its certificate, or nil without TLS.
	secure *httptest.Server
	caFile string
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
	p := &port{t: l.t, tcp: *listener.Addr().(*net.TCPAddr), handler: handler, listener: listener}
	if l.secure != nil {
		p.secure = l.secure.TLS
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.converse(conn)
		}
	}()
	return p
}
