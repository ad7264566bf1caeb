package agent

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/units"
)

// DefaultPort is where an agent listens unless told otherwise.
const DefaultPort = 9839

// Metering is the settings that say how a node is measured. The tags are those of
// package configs.
type Metering struct {
	Source   string        `key:"source" default:"auto" oneof:"auto,rapl,pcp,model" help:"the processors' meter; auto is rapl, or model on a machine with no meter at all"`
	Sysfs    string        `key:"sysfs" path:"" default:"/sys" help:"directory that stands for /sys"`
	PMCD     string        `key:"pmcd" default:"127.0.0.1:44321" help:"HOST:PORT of the pmcd that the pcp source reads"`
	Interval units.Seconds `key:"interval" default:"1s" min:"0.1" max:"30" help:"time between samples"`
	StateDir string        `key:"state_dir" path:"" help:"where the original limits and the calibration are kept (default: /var/lib/rheostat for root, else ~/.local/state/rheostat)"`

	Exclude []string `key:"exclude" oneof:"rapl,nvidia,amd,acpi" help:"meters to leave out of the node's power"`

	BMC                string `key:"bmc" help:"this node's BMC, to read the whole node's power from: https://HOST for Redfish, or ipmi://HOST"`
	BMCCredentialsFile string `key:"bmc_credentials_file" path:"" help:"file with the BMC's USER:PASSWORD"`
	BMCCAFile          string `key:"bmc_ca_file" path:"" help:"the BMC's certificate, or those that sign it"`
	BMCInsecure        bool   `key:"bmc_insecure" help:"trust any certificate of the BMC's"`

	IdleWatts units.Watts `key:"idle_watts" help:"the node's idle power (default: derived)"`
	MaxWatts  units.Watts `key:"max_watts" help:"the node's power at full load (default: derived)"`
	Curve     []float64   `key:"curve" help:"the model's watts at evenly spaced loads from idle to full"`
}

// Settings is every setting of an agent.
type Settings struct {
	Metering
	Watts    units.Watts `key:"watts" help:"watts to advertise (default: the maximum less idle)"`
	MinWatts units.Watts `key:"min_watts" help:"the lowest cap that the node is known to honour (default: derived)"`

	Listen        string `key:"listen" help:"address of the API (default: :9839 with a token, else 127.0.0.1:9839)"`
	Token         string `key:"token" secret:"" help:"token that callers must present; with none the agent is read-only"`
	TokenFile     string `key:"token_file" path:"" help:"file that holds the token that callers must present; with none the agent is read-only"`
	PublicMetrics bool   `key:"public_metrics" help:"serve /metrics without the token"`
	CertFile      string `key:"cert_file" path:"" help:"certificate to serve TLS with"`
	KeyFile       string `key:"key_file" path:"" help:"that certificate's key"`

	SlurmNode string `key:"slurm_node" help:"this node's name in Slurm, where several share one machine"`

	MesosAgent      string `key:"mesos_agent" help:"HOST:PORT of this node's Mesos agent, to advertise watts to"`
	MesosPrincipal  string `key:"mesos_principal" help:"principal to authenticate to the Mesos agent as"`
	MesosSecret     string `key:"mesos_secret" secret:"" help:"that principal's secret"`
	MesosSecretFile string `key:"mesos_secret_file" path:"" help:"file that holds that secret"`
	MesosTLS        bool   `key:"mesos_tls" help:"reach the Mesos agent over TLS"`
	MesosCAFile     string `key:"mesos_ca_file" path:"" help:"certificates that sign the Mesos agent's; implies TLS"`
	AdvertiseCaps   bool   `key:"advertise_caps" help:"lower the watts in Mesos's offers to the cap in force"`
}

// Complete checks the settings against each other.
func (m *Metering) Complete() error {
	switch {
	case strings.Contains(m.BMC, "@"):
		return settings.Invalid("bmc", "the user and password go in bmc_credentials_file, not in the address")
	case (m.BMC == "") != (m.BMCCredentialsFile == ""):
		return settings.Invalid("bmc", "reading a BMC needs both bmc and bmc_credentials_file")
	case m.MaxWatts > 0 && m.IdleWatts >= m.MaxWatts:
		return settings.Invalid("idle_watts", "%v is not below max_watts, %v; both are totals for the node", m.IdleWatts, m.MaxWatts)
	case len(m.Curve) == 0:
		return nil
	case len(m.Curve) < 2 || m.Curve[0] <= 0 || !slices.IsSorted(m.Curve):
		return settings.Invalid("curve", "give two or more watts that rise from idle to full load, such as [60, 150, 210]")
	}
	return nil
}

// Complete checks the settings against each other.
func (s *Settings) Complete() error {
	if (s.CertFile == "") != (s.KeyFile == "") {
		return settings.Invalid("cert_file", "TLS needs both cert_file and key_file")
	}
	return s.Metering.Complete()
}

// stateDir gives each sysfs tree a default of its own, since saved limits mean
// nothing on another.
func (m Metering) stateDir() string {
	if m.StateDir != "" {
		return m.StateDir
	}
	dir := "/var/lib/rheostat"
	if os.Geteuid() != 0 {
		home, _ := os.UserHomeDir()
		dir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "rheostat")
	}
	if m.Sysfs == "/sys" {
		return dir
	}
	sum := sha256.Sum256([]byte(m.Sysfs))
	return filepath.Join(dir, fmt.Sprintf("sysfs-%x", sum[:6]))
}
