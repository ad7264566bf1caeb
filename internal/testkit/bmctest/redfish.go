// Package bmctest gives tests management controllers: a Redfish server with a power
// state of its own, and OpenIPMI's real emulator.
package bmctest

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// User and Password are what every controller here accepts.
const (
	User     = "operator"
	Password = "pass:w0rd"
)

// Redfish serves a map of paths to resources over TLS. It fails the test if asked to
// change anything but the power state.
type Redfish struct {
	Config bmc.Config

	t         testing.TB
	mu        sync.Mutex
	resources map[string]json.RawMessage
	off       bool
	watts     string
	delay     time.Duration
	switched  func(on bool)
}

const plain = `{
"/redfish/v1": {"Systems": {"@odata.id": "/redfish/v1/Systems"}},
"/redfish/v1/Systems": {"Members": [{"@odata.id": "/redfish/v1/Systems/1"}]},
"/redfish/v1/Systems/1": {"PowerState": "On", "Links": {"Chassis": [{"@odata.id": "/redfish/v1/Chassis/1"}]},
	"Actions": {"#ComputerSystem.Reset": {"target": "/redfish/v1/Systems/1/Actions/ComputerSystem.Reset"}}},
"/redfish/v1/Chassis/1": {"Power": {"@odata.id": "/redfish/v1/Chassis/1/Power"}},
"/redfish/v1/Chassis/1/Power": {"PowerControl": [{"PowerConsumedWatts": 400}]}}`

// NewRedfish serves a plain server that is on, and draws 400 W.
func NewRedfish(t testing.TB) *Redfish { return Serve(t, []byte(plain)) }

// Replay serves a real machine's capture, such as "dell-r750".
func Replay(t testing.TB, machine string) *Redfish {
	t.Helper()
	capture, err := os.ReadFile(testenv.Shared(t, "data/redfish/"+machine+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return Serve(t, capture)
}

// Serve serves a JSON map of paths to resources.
func Serve(t testing.TB, resources []byte) *Redfish {
	t.Helper()
	r := &Redfish{t: t, switched: func(bool) {}}
	if err := json.Unmarshal(resources, &r.resources); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(r.serve))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	r.Config = bmc.Config{Address: server.URL, CredentialsFile: credentials(t), CAFile: write(t, t.TempDir(), "ca.pem", string(certificate))}
	return r
}

// OnSwitch has f called, before the reply, each time the power is switched.
func (r *Redfish) OnSwitch(f func(on bool)) { r.change(func() { r.switched = f }) }

// SetWatts replaces each reading with a JSON value, such as 250 or null.
func (r *Redfish) SetWatts(value string) { r.change(func() { r.watts = value }) }

// SetDelay makes each reply slow.
func (r *Redfish) SetDelay(d time.Duration) { r.change(func() { r.delay = d }) }

// IsOn reports the power state.
func (r *Redfish) IsOn() (on bool) {
	r.change(func() { on = !r.off })
	return on
}

func (r *Redfish) change(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

var (
	powerState = regexp.MustCompile(`("PowerState":\s*)"On"`)
	reading    = regexp.MustCompile(`("(?:PowerConsumedWatts|Reading)":\s*)[\d.]+`)
)

func (r *Redfish) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	off, watts, delay, switched := r.off, r.watts, r.delay, r.switched
	r.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-request.Context().Done():
	}
	body, found := r.resources[request.URL.Path]
	system, isReset := strings.CutSuffix(request.URL.Path, "/Actions/ComputerSystem.Reset")
	var reset struct{ ResetType string }
	_ = json.NewDecoder(request.Body).Decode(&reset) // A GET has no body.
	switch user, password, _ := request.BasicAuth(); {
	case user != User || password != Password:
		w.WriteHeader(http.StatusUnauthorized)
	case request.Method == http.MethodGet && !found:
		w.WriteHeader(http.StatusNotFound)
	case request.Method == http.MethodGet:
		if off {
			body = powerState.ReplaceAll(body, []byte(`${1}"Off"`))
		}
		if watts != "" {
			body = reading.ReplaceAll(body, []byte("${1}"+watts))
		}
		_, _ = w.Write(body) // The caller has gone.
	case !isReset || r.resources[system] == nil || reset.ResetType != "On" && reset.ResetType != "GracefulShutdown":
		r.t.Errorf("the BMC was sent %s %s %s", request.Method, request.URL, reset.ResetType)
		w.WriteHeader(http.StatusBadRequest)
	case off != (reset.ResetType == "On"):
		w.WriteHeader(http.StatusConflict)
	default:
		r.change(func() { r.off = !off })
		switched(off)
		w.WriteHeader(http.StatusNoContent)
	}
}

func credentials(t testing.TB) string {
	return write(t, t.TempDir(), "credentials", User+":"+Password+"\n")
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}
