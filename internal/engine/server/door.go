package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/rheostat-sched/rheostat/configs"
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

// door is the API's listener, with its token and the note that leads clients to it.
// It is made before the run begins, so that a mistake in it leaves nothing behind.
type door struct {
	listener net.Listener
	token    string
	note     discovery.Note
	notice   func(string)
	http     *http.Server
}

func newDoor(settings configs.Run, notice func(string)) (*door, error) {
	d, serve := &door{notice: notice}, settings.Serve
	if err := d.loadToken(serve.TokenFile); err != nil {
		return nil, fault.Inputf("serve.token_file: %w", err)
	}
	secure, err := d.loadCertificate(serve)
	if err != nil {
		return nil, fault.Inputf("serve.cert_file and serve.key_file must be a matching pair in PEM form: %w", err)
	}
	address, err := net.ResolveTCPAddr("tcp", serve.Listen)
	if err != nil || serve.Listen == "" {
		return nil, fault.Inputf("serve.listen: %q is not an address of this machine; give HOST:PORT, such as 127.0.0.1:9840", serve.Listen)
	}
	listener, err := listen(*address, settings.Resume)
	if err != nil {
		return nil, fmt.Errorf("%w; if another server runs here, stop it or choose another --serve-listen", err)
	}
	host, scheme := address.IP.String(), "http://"
	if address.IP == nil || address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	d.listener = netutil.LimitListener(listener, mostConnections)
	if secure != nil {
		d.listener, scheme = tls.NewListener(d.listener, secure), "https://"
	} else if !address.IP.IsLoopback() {
		notice("the API is open to the network without TLS, so its token travels in the clear; set serve.cert_file and serve.key_file")
	}
	d.note.URL = scheme + net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	return d, nil
}

// listen takes port 0 to mean, for a resume, the port at which waiters last saw the server.
func listen(address net.TCPAddr, resume string) (*net.TCPListener, error) {
	if address.Port == 0 && resume != "" {
		note, _ := discovery.Read(resume) // without one, any port will do
		if last, err := url.Parse(note.URL); err == nil {
			again := address
			again.Port, _ = strconv.Atoi(last.Port())
			if listener, err := net.ListenTCP("tcp", &again); err == nil {
				return listener, nil
			}
		}
	}
	return net.ListenTCP("tcp", &address)
}

func (d *door) loadToken(path string) (err error) {
	if path == "" {
		if path, err = discovery.DefaultToken(); err != nil {
			return fmt.Errorf("name a file, since there is no default: %w", err)
		}
	}
	if err := discovery.MakeToken(path); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o077 != 0 {
		d.notice(path + " is open to other users, and whoever reads it can run commands as you; chmod 600 it")
	}
	d.note.TokenFile = path
	d.token, err = discovery.ReadToken(path)
	return err
}

func (d *door) loadCertificate(serve configs.Serve) (*tls.Config, error) {
	if serve.CertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(serve.CertFile, serve.KeyFile)
	if err != nil {
		return nil, err
	}
	for _, ip := range pair.Leaf.IPAddresses {
		d.note.Name = ip.String()
	}
	d.note.CertFile, d.note.Name = serve.CertFile, cmp.Or(append(pair.Leaf.DNSNames, d.note.Name)...)
	return &tls.Config{Certificates: []tls.Certificate{pair}}, nil
}

// open starts to answer, and leaves notes in the run directory and the user's home.
func (d *door) open(dir string, handler http.Handler) error {
	if err := d.note.Write(dir); err != nil {
		return err
	}
	home, err := discovery.Home()
	if err == nil {
		err = d.note.Write(home)
	}
	if err != nil {
		d.notice(fmt.Sprintf("clients will need --server %s: %v", dir, err))
	}
	d.http = &http.Server{
		Handler: handler, MaxHeaderBytes: mostHeaderBytes, ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: headerTimeout, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute,
	}
	go d.http.Serve(d.listener) //nolint:errcheck // it retries what passes, and ends when it is closed
	d.notice(fmt.Sprintf("serving on %s, with the token in %s", d.note.URL, d.note.TokenFile))
	return nil
}

func (d *door) opened() bool { return d.http != nil }

// close lets the answers that are on their way arrive.
func (d *door) close() {
	if d.opened() {
		ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
		defer cancel()
		if d.http.Shutdown(ctx) != nil {
			d.http.Close()
		}
	}
	d.listener.Close()
}
