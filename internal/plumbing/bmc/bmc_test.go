package bmc_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/testkit/bmctest"
	"github.com/rheostat-sched/rheostat/units"
)

func connect(t *testing.T, c bmc.Config) bmc.Client {
	t.Helper()
	client, err := bmc.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// expectWatts takes 0 to mean no reading.
func expectWatts(t *testing.T, client bmc.Client, want units.Watts) {
	t.Helper()
	if got, err := client.Watts(t.Context()); got != want || (want == 0) != errors.Is(err, bmc.ErrNoReading) {
		t.Errorf("read %v W, %v; want %v W", got, err, want)
	}
}

func expectSwitching(t *testing.T, client bmc.Client, isOn func() bool) {
	t.Helper()
	for _, want := range []bool{true, false, false, true} {
		ask := client.Shutdown
		if want {
			ask = client.PowerOn
		}
		asked := ask(t.Context())
		if on, err := client.IsOn(t.Context()); asked != nil || err != nil || on != want || isOn() != want {
			t.Fatalf("on is read as %v and is %v, want %v (%v, %v)", on, isOn(), want, asked, err)
		}
	}
}

func TestRealMachinesCaptures(t *testing.T) {
	for machine, watts := range map[string]units.Watts{
		"dell-r750": 252, "hpe-dl385-gen10plus": 531, "lenovo-sr670v2": 708, "supermicro-821ge": 2161, "nvidia-gb200": 1073.190183,
		"nvidia-dgx-h100": 0, // Its 825 W are the GPU tray's alone.
	} {
		t.Run(machine, func(t *testing.T) {
			server := bmctest.Replay(t, machine)
			client := connect(t, server.Config)
			expectWatts(t, client, watts)
			expectWatts(t, client, watts)
			expectSwitching(t, client, server.IsOn)
			for _, nothing := range []string{"null", "0", `"N/A"`} {
				server.SetWatts(nothing)
				expectWatts(t, client, 0)
			}
		})
	}
}

func TestTheRealIPMIEmulator(t *testing.T) {
	emulator := bmctest.NewIPMI(t)
	client := connect(t, emulator.Config)
	expectSwitching(t, client, emulator.IsOn)
	expectWatts(t, client, 0) // It has no DCMI.
}

func TestDCMIReadings(t *testing.T) {
	for state, want := range map[string]units.Watts{"activated": 312, "deactivated": 0} {
		expectWatts(t, connect(t, bmctest.Tool(t, fmt.Sprintf(`case "$*" in *%s*) exit 1 ;; esac
echo "
    Instantaneous power reading:                   312 Watts
    Average power reading over sample period:      190 Watts
    Power reading state is:                   %s"`, bmctest.Password, state))), want)
	}
}

func TestCertificatesAreVerified(t *testing.T) {
	c := bmctest.NewRedfish(t).Config
	c.CAFile = ""
	if _, err := connect(t, c).Watts(t.Context()); err == nil || !strings.Contains(err.Error(), "ca_file") {
		t.Errorf("an unknown certificate gave %v", err)
	}
	c.Insecure = true
	expectWatts(t, connect(t, c), 400)
}

func TestThePasswordStaysPut(t *testing.T) {
	c := bmctest.NewRedfish(t).Config
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	redirecting := httptest.NewServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer redirecting.Close()
	if _, err := connect(t, bmc.Config{Address: redirecting.URL, CredentialsFile: c.CredentialsFile}).Watts(t.Context()); err == nil {
		t.Error("a redirect gave a reading")
	}
	for _, address := range []string{"https://root:hunter2@bmc.invalid", "root:hunter2@bmc.invalid", "http://bmc.invalid", "ftp://bmc.invalid", "https://"} {
		if _, err := bmc.New(bmc.Config{Address: address, CredentialsFile: c.CredentialsFile}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func TestCredentialsFiles(t *testing.T) {
	c := bmctest.NewRedfish(t).Config
	for text, want := range map[string]string{
		"\ufeff" + bmctest.User + ": " + bmctest.Password + "\r\n\r\n": "<nil>",
		"root:hunter2":                  "refuses",
		"hunter2":                       "USER:PASSWORD",
		"user: root\npassword: hunter2": "USER:PASSWORD",
	} {
		if err := os.WriteFile(c.CredentialsFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		client, err := bmc.New(c)
		if err == nil {
			_, err = client.Watts(t.Context())
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q gave %s", text, got)
		}
	}
}

func TestSeveralServersAreNotGuessedBetween(t *testing.T) {
	system := `{"Actions": {"#ComputerSystem.Reset": {"target": "/x"}}, "Links": {"Chassis": [{"@odata.id": "/box"}]}}`
	c := bmctest.Serve(t, []byte(`{"/redfish/v1": {"Systems": {"@odata.id": "/Systems"}},
		"/Systems": {"Members": [{"@odata.id": "/Systems/1"}, {"@odata.id": "/Systems/2"}]},
		"/Systems/1": `+system+`, "/Systems/2": `+system+`,
		"/box": {"Power": {"@odata.id": "/power"}, "Links": {"ComputerSystems": [{"@odata.id": "/Systems/1"}, {"@odata.id": "/Systems/2"}]}},
		"/power": {"PowerControl": [{"PowerConsumedWatts": 900}]}}`)).Config
	if err := connect(t, c).Shutdown(t.Context()); err == nil || !strings.Contains(err.Error(), "/Systems/2") {
		t.Errorf("shutting down gave %v", err)
	}
	c.Address += "/Systems/2"
	expectWatts(t, connect(t, c), 0) // The box's watts are both servers'.
}
