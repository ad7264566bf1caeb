package trials

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/testkit/slurmtest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/logs"
	"github.com/rheostat-sched/rheostat/units"
)

// load is a job's work on one node: "load.sh NAME WATTS SECONDS". It notes its start in
// the ledger, and the node draws the watts for as long as it has a file in "on".
const load = `echo "$1" >>ledger
on=on/$SLURMD_NODENAME,$2,$1
: >"$on"
i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done
sleep "$3"
rm "$on"
`

// site is a real Slurm whose nodes have stand-in RAPL. Its desk is open to every user, and
// its run.yaml says where the power agents are.
type site struct {
	*rack
	slurm *slurmtest.Cluster
	// rheostat is the program, where every user may run it.
	rheostat string
}

// newSite starts no power agents.
func newSite(d *desk) *site {
	s := &site{rack: &rack{desk: d}, slurm: slurmtest.Start(d.t)}
	d.dir, s.rheostat = s.slurm.Work, s.slurm.Install(testenv.Program(d.t))
	s.slurm.Run(0, "mkdir", "-m", "777", "on")
	s.share("ledger", "")
	s.share("load.sh", load)
	settings := "master: slurm\nagents: {interval: 0.5}\nslurm:\n  attributes:\n"
	for i, name := range s.slurm.Nodes {
		n := newNode(d)
		n.host, n.port, s.nodes = "127.0.0.2", testenv.FreePort(d.t), append(s.nodes, n)
		settings += fmt.Sprintf("    - {nodes: [%s], set: {rheostat_port: '%s', rack: r%d}}\n", name, n.port, 1+i/2)
	}
	s.share("run.yaml", settings)
	d.every(20*time.Millisecond, s.drawPower)
	d.t.Cleanup(func() {
		if d.t.Failed() {
			state, _ := s.slurm.Command(0, "sh", "-c", "squeue; sinfo; scontrol show reservation").CombinedOutput()
			d.t.Logf("%s", state)
		}
	})
	return s
}

// share writes a file for every user.
func (s *site) share(name, text string) {
	s.write(name, text)
	must(s.t, os.Chmod(s.path(name), 0o666))
}

func (s *site) startAgent(i int) {
	name := s.slurm.Nodes[i]
	s.nodes[i].startAgent(fmt.Sprintf("--interval 0.5 --min-watts 90 --slurm-node %s --state-dir state-%[1]s", name))
}

func (s *site) withAgents() *site {
	for i := range s.nodes {
		s.startAgent(i)
	}
	for _, n := range s.nodes {
		n.awaitAgent()
	}
	return s
}

// switchAgents stops and starts the agents as Slurm has switched their nodes, and counts those that are off.
func (s *site) switchAgents() (off int) {
	for i, n := range s.nodes {
		if !s.slurm.IsOn(s.slurm.Nodes[i]) {
			n.agent.signal(syscall.SIGTERM)
			off++
		} else if n.agent.ended() {
			s.startAgent(i)
		}
	}
	return off
}

func (s *site) drawPower() {
	demand := map[string]units.Watts{}
	entries, _ := os.ReadDir(s.path("on"))
	for _, entry := range entries {
		fields := strings.Split(entry.Name(), ",")
		watts, _ := strconv.Atoi(fields[1])
		demand[fields[0]] += units.Watts(watts)
	}
	for i, n := range s.nodes {
		n.SetDemand(idlePackages+min(demand[s.slurm.Nodes[i]], 170), dram)
	}
}

// as starts the program for a user.
func (s *site) as(uid int, line string) *process {
	return s.spawn(s.slurm.Command(uid, append([]string{s.rheostat}, strings.Fields(line)...)...))
}

// govern starts a governor of the directory "site", and waits until it serves.
func (s *site) govern(flags string) *process {
	p := s.as(0, "govern run.yaml --out site --serve-listen 127.0.0.1:0 "+flags)
	p.says("serving on")
	return p
}

func (s *site) status() (status client.Status) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.slurm.Run(0, s.rheostat, "status", "--json")), &status))
	return status
}

// sbatch submits a job, and returns its id.
func (s *site) sbatch(uid int, command string, options ...string) string {
	s.t.Helper()
	return s.slurm.Run(uid, append([]string{"sbatch", "--parsable", "--output=/dev/null", "--wrap=" + command}, options...)...)
}

// queue returns a field of each job that has not ended.
func (s *site) queue(format string, options ...string) []string {
	return strings.Fields(s.slurm.Run(0, append([]string{"squeue", "--noheader", "--format=" + format}, options...)...))
}

// await is [testenv.Await] for a condition that costs a process.
func (s *site) await(what string, holds func() bool) {
	s.t.Helper()
	testenv.Await(s.t, what, func() bool {
		time.Sleep(300 * time.Millisecond)
		return holds()
	})
}

// drain waits for the queue to empty, for as long as it gets shorter.
func (s *site) drain() {
	s.t.Helper()
	for left := len(s.queue("%i")); left > 0; left = len(s.queue("%i")) {
		s.await("a job to end", func() bool { return len(s.queue("%i")) < left })
	}
}

// starts returns how often each name is in the ledger.
func (s *site) starts() map[string]int {
	counts := map[string]int{}
	for name := range strings.FieldsSeq(s.read("ledger")) {
		counts[name]++
	}
	return counts
}

func (s *site) reserved() bool {
	return strings.Contains(s.slurm.Run(0, "scontrol", "show", "reservation"), "State=ACTIVE")
}

func (s *site) capped() bool { return slices.ContainsFunc(s.nodes, (*node).capped) }

// attempts returns a run's, by label and try.
func (s *site) attempts(dir string) map[string]logs.Attempt {
	s.t.Helper()
	run, err := logs.OpenWindow(s.path(dir), logs.Window{To: units.Never})
	must(s.t, err)
	attempts := map[string]logs.Attempt{}
	for _, a := range run.Attempts {
		attempts[fmt.Sprint(a.Label(), ".", a.Try)] = a
	}
	return attempts
}
