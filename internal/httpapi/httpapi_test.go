package httpapi_test

import (
	"testing"

	"github.com/rheostat-sched/rheostat/internal/httpapi"
)

func TestCleartext(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": false, "LocalHost": false, "127.0.0.1": false, "127.8.0.1": false, "::1": false, "::ffff:127.0.0.1": false,
		"node7": true, "localhost.example": true, "192.0.2.1": true, "0.0.0.0": true, "": true,
	} {
		if got := httpapi.Cleartext(host, false); got != want || httpapi.Cleartext(host, true) {
			t.Errorf("%q: got %v without TLS and %v with it, want %v and false", host, got, httpapi.Cleartext(host, true), want)
		}
	}
}
