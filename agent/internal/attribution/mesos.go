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
	"github.com/rheostat-sched/rheostat/cluster"
)

// origin is what a process's environment says of where it was launched.
type origin struct {
	// container is the Mesos container's id.
	container string
	// agentID and endpoint are the Mesos agent's. A Docker container has neither.
	agentID, endpoint string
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

func (l *Ledger) ownerOf(from origin) owner {
	isOurs, known := l.ours[from.agentID]
	switch {
	case l.config.Mesos == nil || isOurs:
		return ours
	case known || from.agentID == "":
		return foreign
	}
	l.ask()
	return undecided
}

func (l *Ledger) sawHiddenExecutor() {
	if l.config.Mesos == nil {
		remedy := "run the power agent as root"
		if os.Geteuid() == 0 {
			remedy = "give the power agent CAP_SYS_PTRACE"
		}
		l.warnOnce("Mesos tasks of other users get no joules, since their environment cannot be read: " + remedy + ", or give it --mesos-agent")
		return
	}
	l.hidden = true
	l.ask()
}

func (l *Ledger) warnOnce(message string) {
	if !l.warned[message] {
		l.warned[message] = true
		l.config.Warn(message)
	}
}

func (l *Ledger) ask() {
	select {
	case l.inquiry <- struct{}{}:
	default:
	}
}

// inquire asks the Mesos agent whenever a question is open, and once at the
// start. It does so without the lock, so that a slow agent delays no sample.
func (l *Ledger) inquire(ctx context.Context) {
	for {
		info, err := l.config.Mesos.Info(ctx)
		if l.decide(info.ID, err) {
			l.enrol(l.config.Mesos.Containers(ctx))
		}
		select {
		case <-ctx.Done():
			return
		case <-l.inquiry:
		}
	}
}

// decide settles the undecided tasks by the agent's id or, if it does not answer,
// by its port. It reports whether the agent's containers are needed.
func (l *Ledger) decide(agentID string, err error) (hidden bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.ours[agentID] = true
	}
	for _, a := range l.accounts {
		if a.owner != undecided {
			continue
		}
		a.owner = foreign
		if err == nil {
			l.ours[a.agentID] = a.agentID == agentID
		}
		if l.ours[a.agentID] || err != nil && port(a.endpoint) == port(l.config.Mesos.Address()) {
			a.owner = ours
		}
	}
	hidden, l.hidden = l.hidden, false
	return hidden
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// enrol opens accounts for the containers that were not recognised from /proc.
func (l *Ledger) enrol(containers []mesosagent.Container, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.warnOnce("Mesos tasks of other users get no joules: " + err.Error())
	}
	for _, c := range containers {
		key, id := c.Executor.Value, c.ID.Value
		if key == "" || l.ended.has(id) || l.accountOf(key, id) != nil {
			continue
		}
		a := l.account(key)
		a.container, a.owner = id, ours
		if p, ok := l.kernel.process(c.Status.PID); ok {
			l.adopt(a, p)
		} else {
			a.docker = true // out of sight, as an unmatched container is
		}
	}
}
