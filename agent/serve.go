package agent

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

const (
	requestTimeout  = 10 * time.Second
	mostHeaderBytes = 8 << 10
	mostConnections = 256
)

// Listen opens the address in the settings. With no token it must be on loopback.
func Listen(s Settings) (net.Listener, error) {
	host := "127.0.0.1"
	if s.Token != "" {
		host = ""
	}
	address, err := net.ResolveTCPAddr("tcp", cmp.Or(s.Listen, fmt.Sprintf("%s:%d", host, DefaultPort)))
	if err != nil {
		return nil, fault.Inputf("listen: %w; give HOST:PORT, such as 127.0.0.1:%d", err, DefaultPort)
	}
	if s.Token == "" && !address.IP.IsLoopback() {
		return nil, fault.Inputf("listen: an agent with no token serves only loopback, not %q; give it --token-file", s.Listen)
	}
	listener, err := net.Listen("tcp", address.String())
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%w; if another agent runs here, stop it or choose another --listen", err)
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return nil, fault.Inputf("%w; give --listen one of this machine's addresses", err)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("%w; run as root, or give --listen a port above 1023", err)
	}
	return listener, err
}

// Serve answers the API on a listener until ctx ends.
func (a *Agent) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:        a.handler(),
		ReadTimeout:    requestTimeout / 2,
		WriteTimeout:   requestTimeout,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: mostHeaderBytes,
		ErrorLog:       slog.NewLogLogger(a.log.Handler(), slog.LevelDebug),
	}
	listener = netutil.LimitListener(listener, mostConnections)
	if certificate, _ := a.currentCertificate(nil); certificate != nil {
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: a.currentCertificate})
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (a *Agent) currentCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.certificate, nil
}

func loadCertificate(s Settings) (*tls.Certificate, error) {
	if s.CertFile == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return nil, fmt.Errorf("cert_file or key_file cannot be read: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("cert_file %s and key_file %s must be a matching pair in PEM form: %w", s.CertFile, s.KeyFile, err)
	}
	return &certificate, nil
}
