package attribution

import (
	"bytes"
	"cmp"
	"context"
	"net"
	"os"
	"path"
	"strings"

	"github.com/rheostat-sched/rheostat/agent/internal/mesosagent"
	"github.com/rheostat-sched/rheostat/agent/internal/slurmjob"
	"github.com/rheostat-sched/rheostat/cluster"
)

// origin is what a process's environment says of where it was launched.
type origin struct {
	// container is the Mesos container's id.
	container string
	// agentID and endpoint are the Mesos agent's. A Docker container has neither.
	agentID, endpoint string
	// job is the Slurm job that it is in, if any.
	job slurmjob.Job
	// boards lists the GPUs that it was given, with commas between.
	boards string
}

// parseEnviron reads /proc/PID/environ, and keeps nothing else of it. A command
// or Docker task's executor has the task's id as its own.
func parseEnviron(environ []byte) (key string, from origin) {
	var attempt, executor string
	for variable := range bytes.SplitSeq(environ, []byte{0}) {
		name, value, _ := bytes.Cut(variable, []byte("="))
		switch string(name) {
		case cluster.KeyVariable:
			attempt = string(value)
		case "MESOS_EXECUTOR_ID":
			executor = string(value)
		case "MESOS_DIRECTORY":
			from.container = cmp.Or(from.container, path.Base(string(value)))
		case "MESOS_CONTAINER_NAME":
			from.container = strings.TrimPrefix(string(value), "mesos-")
		case "MESOS_SLAVE_ID":
			from.agentID = string(value)
		case "MESOS_AGENT_ENDPOINT":
			from.endpoint = string(value)
		case "SLURM_STEP_GPUS": // Unlike CUDA's numbers, Slurm's are the node's.
			from.boards = string(value)
		case "SLURM_JOB_GPUS":
			from.boards = cmp.Or(from.boards, string(value))
		}
	}
	// Any process can set these, and keys end up in JSON and in metric labels.
	if key = cmp.Or(attempt, executor); len(key) > maxKeyBytes {
		key = ""
	}
	return strings.ToValidUTF8(key, "?"), from
}

// maxKeyBytes is the longest task id that Mesos takes.
const maxKeyBytes = 255

// owner says whether a task is reported.
type owner int

const (
	// undecided tasks keep their CPU time until the Mesos agent has answered.
	undecided owner = iota
	ours
	foreign
)

// ownership tells one Mesos agent's tasks from those of others on the machine.
type ownership struct {
	// ours holds the verdict on each agent id seen.
	ours map[string]bool
	// hidden is set when an executor's environment could not be read.
	hidden bool
	warned map[string]bool
}

func (tr *Tracker) ownerOf(from origin) owner {
	isOurs, known := tr.ours[from.agentID]
	switch {
	case tr.config.Mesos == nil || isOurs || from.job.ID != "":
		return ours
	case known || from.agentID == "":
		return foreign
	}
	tr.ask()
	return undecided
}

func (tr *Tracker) sawHiddenExecutor() {
	if tr.config.Mesos == nil {
		remedy := "run the power agent as root"
		if os.Geteuid() == 0 {
			remedy = "give the power agent CAP_SYS_PTRACE"
		}
		tr.warnOnce("Mesos tasks of other users get no joules, since their environment cannot be read: " + remedy + ", or give it --mesos-agent")
		return
	}
	tr.hidden = true
	tr.ask()
}

func (tr *Tracker) warnOnce(message string) {
	if !tr.warned[message] {
		tr.warned[message] = true
		tr.config.Warn(message)
	}
}

func (tr *Tracker) ask() {
	select {
	case tr.query <- struct{}{}:
	default:
	}
}

// queryMesos asks the Mesos agent whenever a question is open, and once at the
// start. It does so without the lock, so that a slow agent delays no sample.
func (tr *Tracker) queryMesos(ctx context.Context) {
	for {
		info, err := tr.config.Mesos.Info(ctx)
		if tr.decide(info.ID, err) {
			tr.addContainers(tr.config.Mesos.Containers(ctx))
		}
		select {
		case <-ctx.Done():
			return
		case <-tr.query:
		}
	}
}

// decide settles the undecided tasks by the agent's id or, if it does not answer,
// by its port. It reports whether the agent's containers are needed.
func (tr *Tracker) decide(agentID string, err error) (hidden bool) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err == nil {
		tr.ours[agentID] = true
	}
	for _, a := range tr.accounts {
		if a.owner != undecided {
			continue
		}
		a.owner = foreign
		if err == nil {
			tr.ours[a.agentID] = a.agentID == agentID
		}
		if tr.ours[a.agentID] || err != nil && port(a.endpoint) == port(tr.config.Mesos.Address()) {
			a.owner = ours
		}
	}
	hidden, tr.hidden = tr.hidden, false
	return hidden
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// addContainers opens accounts for the containers that were not recognised from /proc.
func (tr *Tracker) addContainers(containers []mesosagent.Container, err error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	if err != nil {
		tr.warnOnce("Mesos tasks of other users get no joules: " + err.Error())
	}
	for _, c := range containers {
		key, id := c.Executor.Value, c.ID.Value
		if key == "" || tr.ended.has(id) || tr.accountOf(key, id) != nil {
			continue
		}
		a := tr.account(key)
		a.container, a.owner = id, ours
		if p, ok := tr.kernel.process(c.Status.PID); ok {
			tr.adopt(a, p)
		} else {
			a.docker = true // out of sight, as an unmatched container is
		}
	}
}
