// Package slurmtest starts a real Slurm of four nodes, in a network namespace of its own.
package slurmtest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Two users that every Debian has, by id.
const (
	Daemon = 1
	Nobody = 65534
)

// Cluster is a running Slurm.
type Cluster struct {
	// Nodes have names that no other cluster's have, since power agents see the processes of all.
	Nodes []string
	// Work is a directory that every user may write to.
	Work string

	t   testing.TB
	dir string
}

// Start returns once the nodes are idle. The cluster ends with the test.
func Start(t testing.TB) *Cluster {
	t.Helper()
	packages := testenv.Tool(t, "slurm")
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, to start Slurm")
	}
	// A test's own directory is closed to other users, and too long for a socket.
	dir, err := os.MkdirTemp("", "slurm")
	if err != nil {
		t.Fatal(err)
	}
	c, tag := &Cluster{t: t, dir: dir, Work: filepath.Join(dir, "work")}, rand.IntN(1e6)
	t.Cleanup(func() {
		_ = exec.Command(c.path("slurm-down")).Run() // It is missing after a start that failed early.
		_ = os.RemoveAll(dir)
	})
	for i := range 4 {
		c.Nodes = append(c.Nodes, fmt.Sprintf("n%d-%d", tag, i+1))
	}
	c.output(exec.Command("cp", "-a", packages, filepath.Join(dir, "root")))
	c.output(exec.Command("bash", append([]string{filepath.Join(testenv.Root(), "internal/testkit/slurmtest/up.sh"), dir, "6800"}, c.Nodes...)...))
	return c
}

func (c *Cluster) path(command string) string { return filepath.Join(c.dir, "bin", command) }

func (c *Cluster) output(cmd *exec.Cmd) string {
	c.t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", cmd.Args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Command returns one that finds Slurm's on its PATH. root's stays in this machine's
// network, and any other user's is inside the cluster's.
func (c *Cluster) Command(uid int, args ...string) *exec.Cmd {
	args = append([]string{c.path("slurm-path")}, args...)
	if id := strconv.Itoa(uid); uid != 0 {
		args = append([]string{c.path("slurm-enter"), "setpriv", "--reuid=" + id, "--regid=" + id, "--clear-groups"}, args...)
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = c.Work
	return cmd
}

// Run returns the output of a user's command, which must succeed.
func (c *Cluster) Run(uid int, args ...string) string {
	c.t.Helper()
	return c.output(c.Command(uid, args...))
}

// Install returns the path of a copy of a program that every user may run.
func (c *Cluster) Install(program string) string {
	c.t.Helper()
	c.output(exec.Command("install", program, c.path("")))
	return c.path(filepath.Base(program))
}

// IsOn reports whether a node's slurmd runs, which Slurm's power saving stops and starts.
func (c *Cluster) IsOn(node string) bool {
	_, err := os.Stat(filepath.Join(c.dir, "run", node+".pid"))
	return err == nil
}

// KillController ends slurmctld, and returns the way to start it again. It gets to save its
// state: after a SIGKILL, Slurm itself launches jobs twice and drains their nodes.
func (c *Cluster) KillController() (restart func()) {
	c.t.Helper()
	c.Run(0, "slurm-daemon", "stop", "slurmctld")
	return func() {
		c.Run(0, "slurm-daemon", "start", "slurmctld")
		testenv.Await(c.t, "slurmctld", func() bool { return c.Command(0, "sinfo").Run() == nil })
	}
}
