package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/internal/httpapi/discovery"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

const (
	headerTimeout   = 10 * time.Second
	requestTimeout  = time.Minute
	shutdownTimeout = 3 * time.Second
	mostHeaderBytes = 16 << 10
	mostConnections = 8192
)

// listener is the API's socket, with its token and the note that leads clients to it.
// It is made before the run begins, so that a mistake in it leaves nothing behind.
type listener struct {
	socket net.Listener
	token  string
	note   discovery.Note
	notice func(string)
	http   *http.Server
}

func newListener(settings configs.Run, notice func(string)) (*listener, error) {
	l, serve := &listener{notice: notice}, settings.Serve
	if err := l.loadToken(serve.TokenFile); err != nil {
		return nil, fault.Inputf("serve.token_file: %w", err)
	}
	secure, err := l.loadCertificate(serve)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, fault.Inputf("serve.cert_file or serve.key_file: %w", err)
	} else if err != nil {
		return nil, fault.Inputf("serve.cert_file and serve.key_file must be a matching pair in PEM form: %w", err)
	}
	address, err := net.ResolveTCPAddr("tcp", serve.Listen)
	if err != nil || serve.Listen == "" {
		return nil, fault.Inputf("serve.listen: %q is not an address of this machine; give HOST:PORT, such as 127.0.0.1:9840", serve.Listen)
	}
	socket, err := listen(*address, settings.Resume)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%w; if another server runs here, stop it or choose another --serve-listen", err)
	} else if err != nil {
		return nil, fault.Inputf("serve.listen: %w; give an address of this machine, and a port that this user may open", err)
	}
	host, scheme := address.IP.String(), "http://"
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	l.socket = netutil.LimitListener(socket, mostConnections)
	if secure != nil {
		l.socket, scheme = tls.NewListener(l.socket, secure), "https://"
	} else if httpapi.Cleartext(address.IP.String(), false) {
		notice("the API is open to the network without TLS, so its token travels in the clear; set serve.cert_file and serve.key_file")
	}
	l.note.URL = scheme + net.JoinHostPort(host, strconv.Itoa(socket.Addr().(*net.TCPAddr).Port))
	return l, nil
}

// listen takes port 0 to mean, for a resume, the port at which waiters last saw the server.
func listen(address net.TCPAddr, resume string) (*net.TCPListener, error) {
	if address.Port == 0 && resume != "" {
		note, _ := discovery.Read(resume) // without one, any port will do
		if last, err := url.Parse(note.URL); err == nil {
			again := address
			again.Port, _ = strconv.Atoi(last.Port())
			if socket, err := net.ListenTCP("tcp", &again); err == nil {
				return socket, nil
			}
		}
	}
	return net.ListenTCP("tcp", &address)
}

func (l *listener) loadToken(path string) (err error) {
	if path == "" {
		if path, err = discovery.DefaultToken(); err != nil {
			return fmt.Errorf("name a file, since there is no default: %w", err)
		}
	}
	if err := discovery.MakeToken(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 != 0 {
		l.notice(path + " is open to other users, and whoever reads it can run commands as you; chmod 600 it")
	}
	l.note.TokenFile = path
	l.token, err = discovery.ReadToken(path)
	return err
}

func (l *listener) loadCertificate(serve configs.Serve) (*tls.Config, error) {
	if serve.CertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(serve.CertFile, serve.KeyFile)
	if err != nil {
		return nil, err
	}
	for _, ip := range pair.Leaf.IPAddresses {
		l.note.Name = ip.String()
	}
	l.note.CertFile, l.note.Name = serve.CertFile, cmp.Or(append(pair.Leaf.DNSNames, l.note.Name)...)
	return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
}

// open starts to answer, and leaves notes in the run directory and the user's home.
func (l *listener) open(dir string, handler http.Handler) error {
	if err := l.note.Write(dir); err != nil {
		return err
	}
	home, err := discovery.Home()
	if err == nil {
		err = l.note.Write(home)
	}
	if err != nil {
		l.notice(fmt.Sprintf("clients will need --server %s: %v", dir, err))
	}
	l.http = &http.Server{
		Handler: handler, MaxHeaderBytes: mostHeaderBytes, ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute,
	}
	go l.http.Serve(l.socket) //nolint:errcheck // it retries what passes, and ends when it is closed
	l.notice(fmt.Sprintf("serving on %s, with the token in %s", l.note.URL, l.note.TokenFile))
	return nil
}

func (l *listener) opened() bool { return l.http != nil }

// close lets the answers that are on their way arrive.
func (l *listener) close() {
	if l.opened() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if l.http.Shutdown(ctx) != nil {
			l.http.Close()
		}
	}
	l.socket.Close()
}
