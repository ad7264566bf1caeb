package bmctest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/bmc"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// IPMI is OpenIPMI's emulator. It switches, but has no power reading.
type IPMI struct {
	Config bmc.Config
	dir    string
}

// NewIPMI starts an emulator whose server is on, and puts the real ipmitool on the PATH.
func NewIPMI(t testing.TB) *IPMI { return NewIPMIAt(t, "127.0.0.1:0") }

// NewIPMIAt starts one at a loopback address.
func NewIPMIAt(t testing.TB, address string) *IPMI {
	t.Helper()
	root, dir := testenv.Tool(t, "ipmi-sim"), t.TempDir()
	libraries, _ := filepath.Glob(root + "/usr/lib/*-linux-gnu*")
	more, _ := filepath.Glob(root + "/lib/*-linux-gnu*")
	search := "LD_LIBRARY_PATH=" + strings.Join(append(libraries, more...), ":")
	Tool(t, fmt.Sprintf(`%s exec %s/usr/bin/ipmitool "$@"`, search, root))

	free, err := net.ListenPacket("udp", address)
	if err != nil || free.Close() != nil {
		t.Fatalf("no port is free: %v", err)
	}
	address = free.LocalAddr().String()
	chassis := write(t, dir, "chassis", `#!/bin/sh
cd "$(dirname "$0")"
case "$*" in
"get power") if [ -e off ]; then echo power:0; else echo power:1; fi ;;
"set power 1") rm off ;;
"set shutdown 1") touch off ;;
*) exit 1 ;;
esac
`)
	lan := write(t, dir, "lan.conf", fmt.Sprintf(`name "node"
set_working_mc 0x20
startlan 1
  addr %s
  priv_limit admin
  allowed_auths_admin md5
  guid 0123456789abcdef0123456789abcdef
endlan
chassis_control %q
user 2 true %q %q admin 10 md5
`, strings.Replace(address, ":", " ", 1), chassis, User, Password))
	board := write(t, dir, "sim.emu", "mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02\nmc_enable 0x20\n")

	emulator := exec.CommandContext(t.Context(), root+"/usr/bin/ipmi_sim", "-c", lan, "-f", board, "-s", dir, "-n")
	emulator.Env = append(os.Environ(), search)
	if err := emulator.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = emulator.Wait() }) // The end of the test has killed it.
	e := &IPMI{bmc.Config{Address: "ipmi://" + address + "?cipher=3", CredentialsFile: credentials(t)}, dir}
	client, err := bmc.New(e.Config)
	if err != nil {
		t.Fatal(err)
	}
	testenv.Await(t, "the IPMI emulator", func() bool {
		_, err := client.IsOn(t.Context())
		return err == nil
	})
	return e
}

// IsOn reports the power state.
func (e *IPMI) IsOn() bool {
	_, err := os.Stat(filepath.Join(e.dir, "off"))
	return err != nil
}

// Tool puts a shell script on the PATH as ipmitool, and returns settings that lead to it.
func Tool(t testing.TB, script string) bmc.Config {
	dir := t.TempDir()
	write(t, dir, "ipmitool", "#!/bin/sh\n"+script+"\n")
	testenv.OnPath(t, dir)
	return bmc.Config{Address: "ipmi://127.0.0.1", CredentialsFile: credentials(t)}
}
