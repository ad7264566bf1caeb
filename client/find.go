package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
	"github.com/rheostat-sched/rheostat/internal/httpapi/discovery"
)

// Where tells [Find] what it need not look for. A field that is empty is taken
// from the environment variable beside it.
type Where struct {
	// Server (RHEOSTAT_SERVER) is a URL, HOST:PORT or a server's run directory. The
	// default is the server that this user started last on this machine.
	Server string
	// TokenFile (RHEOSTAT_SERVE_TOKEN_FILE) defaults to that server's, or the user's.
	TokenFile string
	// CAFile (RHEOSTAT_SERVE_CA_FILE) has the certificates that sign the server's. It
	// makes HOST:PORT mean https.
	CAFile string
}

// Find returns a client of a server, which it finds as the rheostat commands do.
// It makes no call.
func Find(where Where) (*Client, error) {
	caFile := cmp.Or(where.CAFile, os.Getenv("RHEOSTAT_SERVE_CA_FILE"))
	note, err := locate(cmp.Or(where.Server, os.Getenv("RHEOSTAT_SERVER")), caFile != "")
	if err != nil {
		return nil, err
	}
	tokenFile := cmp.Or(where.TokenFile, os.Getenv("RHEOSTAT_SERVE_TOKEN_FILE"), note.TokenFile)
	if tokenFile == "" {
		tokenFile, err = discovery.DefaultToken()
	}
	token := ""
	if err == nil {
		token, err = discovery.ReadToken(tokenFile)
	}
	if err != nil {
		return nil, fmt.Errorf("the server's token is needed (name a copy of it with --token-file): %w", err)
	}
	var secure *tls.Config
	if caFile = cmp.Or(caFile, note.CertFile); caFile != "" {
		if secure, err = httpapi.Trusting(caFile); err != nil {
			return nil, err
		}
		secure.ServerName = note.Name
	}
	return New(note.URL, token, secure), nil
}

func locate(server string, secure bool) (discovery.Note, error) {
	if info, err := os.Stat(server); err == nil && info.IsDir() {
		note, err := discovery.Read(server)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%s is not a server's run directory", server)
		}
		return note, err
	}
	var last discovery.Note
	home, err := discovery.Home()
	if err == nil {
		last, err = discovery.Read(home)
	}
	if server == "" {
		if errors.Is(err, fs.ErrNotExist) {
			err = errors.New("you have started no server on this machine; start one with 'rheostat serve', or name one with --server")
		}
		return last, err
	}
	address := server
	if _, _, err := net.SplitHostPort(server); err == nil && !strings.Contains(server, "://") {
		if address = "http://" + server; secure || last.URL == "https://"+server {
			address = "https://" + server
		}
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return last, fmt.Errorf("server: %q is not a URL, HOST:PORT or directory", server)
	}
	if strings.TrimRight(address, "/") == last.URL {
		return last, nil
	}
	return discovery.Note{URL: address}, nil
}
