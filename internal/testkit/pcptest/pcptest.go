// Package pcptest starts a real pmcd on loopback, which serves RAPL from a
// directory that stands for /sys, and the rest from this machine.
package pcptest

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Options describes the node.
type Options struct {
	// Sysfs is a directory named "sys", such as an animated fakesys machine's.
	// Without one, the node has no RAPL metrics.
	Sysfs string
	// RAPLMetric is the name that denki's counters go by, which differs among PCP's
	// releases: "denki.rapl.rate" (the default), "denki.rapl" or "denki.rapl.sysfs".
	RAPLMetric string
	// Host is the loopback address to listen on, by default 127.0.0.1, and Port by
	// default a free one.
	Host string
	Port int
	// Access is the [access] section of pmcd.conf.
	Access string
}

// Daemon is a pmcd. It is stopped when the test ends.
type Daemon struct {
	// Addr is its HOST:PORT.
	Addr string
	Port int

	t          testing.TB
	root, work string
	options    Options
	process    *exec.Cmd
}

// Start starts a pmcd and waits until it listens. It skips the test where
// .ci/tools/pcp.sh has not been run.
func Start(t testing.TB, options Options) *Daemon {
	t.Helper()
	options.Host = cmp.Or(options.Host, "127.0.0.1")
	d := &Daemon{t: t, root: testenv.Tool(t, "pcp"), work: t.TempDir(), options: options, Port: options.Port}
	if d.Port == 0 {
		listener, err := net.Listen("tcp", net.JoinHostPort(options.Host, "0"))
		d.check(err)
		d.Port = listener.Addr().(*net.TCPAddr).Port
		listener.Close()
	}
	d.Addr = net.JoinHostPort(options.Host, strconv.Itoa(d.Port))
	d.configure()
	t.Cleanup(d.Stop)
	d.Restart()
	return d
}

func (d *Daemon) check(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatalf("setting up pmcd: %v", err)
	}
}

func (d *Daemon) write(name string, lines ...string) string {
	path := filepath.Join(d.work, name)
	d.check(os.MkdirAll(filepath.Dir(path), 0o755))
	d.check(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return path
}

func (d *Daemon) command(program string, args ...string) *exec.Cmd {
	libraries, _ := filepath.Glob(d.root + "/usr/lib/*-linux-gnu")
	command := exec.Command(filepath.Join(d.root, "usr/lib/pcp/bin", program), args...)
	command.Dir = d.work
	command.Env = []string{
		"PCP_CONF=" + d.work + "/pcp.conf",
		"LD_LIBRARY_PATH=" + strings.Join(append(libraries, d.root+"/usr/lib"), ":"),
		"PATH=" + d.root + "/usr/bin:" + d.root + "/usr/lib/pcp/bin:/usr/bin:/bin",
	}
	return command
}

// configure writes settings that keep every file in the work directory. All runs
// as the test's own user, who alone can reach its directories.
func (d *Daemon) configure() {
	me, err := user.Current()
	d.check(err)
	agents, names := d.root+"/usr/lib/pcp/pmdas", d.root+"/usr/lib/pcp/pmns"
	settings := []string{"PCP_USER=" + me.Username, "PCP_PMDAS_DIR=" + agents, "PCP_BINADM_DIR=" + d.root + "/usr/lib/pcp/bin"}
	for _, dir := range []string{"RUN", "LOG", "VAR", "TMP", "TMPFILE", "SYSCONF"} {
		settings = append(settings, "PCP_"+dir+"_DIR="+d.work)
	}
	d.write("pcp.conf", settings...)
	d.check(os.MkdirAll(d.work+"/config/pmda", 0o755))
	d.check(os.MkdirAll(d.work+"/pmns", 0o755))

	config := []string{"linux 60 pipe binary " + agents + "/linux/pmdalinux -U " + me.Username}
	spaces := []string{names + "/root_linux"}
	if d.options.Sysfs != "" {
		config = append(config, fmt.Sprintf("denki 156 pipe binary %s/denki/pmdadenki -d 156 -r %s", agents, filepath.Dir(d.options.Sysfs)))
		spaces = append(spaces, d.write("denki", namespace(cmp.Or(d.options.RAPLMetric, "denki.rapl.rate"), "156:0:0")...))
	}
	if d.options.Access != "" {
		config = append(config, "[access]", d.options.Access)
	}
	d.write("pmcd.conf", config...)
	if output, err := d.command("pmnsmerge", append(spaces, "pmns/root")...).CombinedOutput(); err != nil {
		d.t.Fatalf("pmnsmerge: %v\n%s", err, output)
	}
}

// namespace returns a PCP name space of one metric.
func namespace(name, id string) (lines []string) {
	parts := strings.Split(name, ".")
	for i, part := range parts {
		if i == len(parts)-1 {
			part += " " + id
		}
		lines = append(lines, cmp.Or(strings.Join(parts[:i], "."), "root")+" {", part, "}")
	}
	return lines
}

// Restart starts a stopped pmcd again, at the same address.
func (d *Daemon) Restart() {
	d.t.Helper()
	d.process = d.command("pmcd", "-f", "-A", "-i", d.options.Host, "-p", strconv.Itoa(d.Port),
		"-s", "socket", "-c", "pmcd.conf", "-l", "pmcd.log", "-t", "60", "-q", "60")
	d.process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	d.check(d.process.Start())
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if d.greets() {
			return
		}
	}
	log, _ := os.ReadFile(d.work + "/pmcd.log")
	d.t.Fatalf("pmcd does not answer at %s:\n%s", d.Addr, log)
}

// greets reports whether pmcd is serving. It listens before its agents are up.
func (d *Daemon) greets() bool {
	conn, err := net.Dial("tcp", d.Addr)
	if err != nil {
		return false
	}
	defer conn.Close()
	d.check(conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 64))
	return err == nil
}

// Freeze stops pmcd from running, with its connections open, until thaw is called.
func (d *Daemon) Freeze() (thaw func()) {
	d.check(d.process.Process.Signal(syscall.SIGSTOP))
	return func() { d.check(d.process.Process.Signal(syscall.SIGCONT)) }
}

// Stop kills pmcd and its agents.
func (d *Daemon) Stop() {
	if d.process != nil && d.process.Process != nil {
		_ = syscall.Kill(-d.process.Process.Pid, syscall.SIGKILL)
		_ = d.process.Wait()
	}
	d.process = nil
}
