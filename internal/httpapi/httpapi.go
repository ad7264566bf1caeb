// Package httpapi is what the agent's API and the server's have in common: JSON
// over HTTP, behind a bearer token.
package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"
)

// Presents reports whether a request bears the token. It compares digests, so that
// the time taken does not even tell the length.
func Presents(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	have, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(have[:], want[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// Cleartext reports whether a secret sent to a host would cross a network unencrypted.
func Cleartext(host string, encrypted bool) bool {
	return !encrypted && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}

// Send answers with JSON.
func Send[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone.
}

// Decode reads a body that is one JSON value with no unknown field. An empty body
// sets nothing.
func Decode[T any](r *http.Request, into *T) error {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("more follows the object")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// NewClient returns a client that takes a token to the address asked for alone:
// never to a proxy or across a redirect.
func NewClient(secure *tls.Config, timeout time.Duration) http.Client {
	return http.Client{
		Transport:     &http.Transport{TLSClientConfig: secure, IdleConnTimeout: time.Minute},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       timeout,
	}
}

// Trusting returns TLS settings that trust the certificates in a file, and no others.
func Trusting(caFile string) (*tls.Config, error) {
	text, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no certificate in PEM form", caFile)
	}
	return &tls.Config{RootCAs: authorities}, nil
}
