package mesostls

import (
	"crypto/tls"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestEachFailureHasItsOwnRemedy(t *testing.T) {
	// Of Mesos's default ciphers, these are the ones that Go can serve.
	mesosDefault := &tls.Config{MaxVersion: tls.VersionTLS12, CipherSuites: []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA, tls.TLS_RSA_WITH_AES_256_CBC_SHA}}
	for want, c := range map[string]struct {
		server *tls.Config
		name   string
	}{
		"LIBPROCESS_SSL_CIPHERS":       {server: mesosDefault},
		"set mesos.ca_file":            {server: new(tls.Config)},
		"by a name in its certificate": {server: new(tls.Config), name: "other.invalid"},
		"unset mesos.tls":              {},
	} {
		server := httptest.NewUnstartedServer(nil)
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		if server.TLS = c.server; c.server != nil {
			server.StartTLS()
		} else {
			server.Start()
		}
		_, err := tls.Dial("tcp", server.Listener.Addr().String(), &tls.Config{ServerName: c.name})
		if err = Explain(err, "mesos."); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}
