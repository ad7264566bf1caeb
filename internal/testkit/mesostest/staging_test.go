package mesostest

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// This file does to the test master what a recording says was done to Mesos from outside.

var (
	startAgent = regexp.MustCompile(`^start agent (\S+) .*--resources='[^']*?(?:watts:(\d+)[^']*)?' --attributes='([^']*)'`)
	sendSignal = regexp.MustCompile(`^send (SIG\w+) to (\S+)`)
)

func (r *replay) note(text string, later []Line) {
	signal := sendSignal.FindStringSubmatch(text)
	switch {
	case strings.HasPrefix(text, "start master") && (r.master == nil || startAgent.MatchString(later[0].Text())):
		r.startCluster(text)
	case strings.HasPrefix(text, "start master"):
		r.master.StartMaster()
	case strings.HasPrefix(text, "start agent") && r.master == nil:
		r.early = append(r.early, text)
	case strings.HasPrefix(text, "start agent"):
		r.startAgent(text, later)
	case signal != nil && signal[2] == "master":
		r.master.KillMaster()
	case signal != nil:
		n := r.nodes[signal[2]]
		map[string]func(){"SIGKILL": n.Kill, "SIGTERM": n.Kill, "SIGSTOP": n.Partition, "SIGCONT": n.Heal, "SIGUSR1": n.ShutDown}[signal[1]]()
	case text == "client closes the stream":
		r.hangUp[r.line.Who]()
	case strings.HasPrefix(text, "stream "):
		r.expect(fact{digest: text})
	case strings.HasSuffix(text, "after removing meta/slaves/latest"):
		r.stateless = true
	}
}

func (r *replay) startCluster(flags string) {
	o := Options{
		Interval: time.Second, UpdateRetry: 10 * time.Second, AgentTimeout: 75 * time.Second, Behave: behaveAsRecorded,
		Complain: func(text string) { r.complaints = append(r.complaints, text) },
	}
	for flag, apply := range map[string]func(){
		"--agent_ping_timeout=2secs": func() { o.AgentTimeout = 5 * time.Second },
		"--offer_timeout=3secs":      func() { o.OfferTimeout = 3 * time.Second },
		"--credentials":              func() { o.Credentials = map[string]string{"sched": "example", "ops": "example"} },
		"resource_names=watts":       func() { o.FairnessExcludes = []string{"watts"} },
		"cpus:0.01;mem:32;watts:10":  func() { o.MinAllocatable = []scheduler.Resources{{CPU: 10, RAM: 32_000, Watts: 10_000}} },
		"cpus:0.01|mem:32|watts:1":   func() { o.MinAllocatable = []scheduler.Resources{{CPU: 10}, {RAM: 32_000}, {Watts: 1000}} },
	} {
		if strings.Contains(flags, flag) {
			apply()
		}
	}
	r.master, r.nodes = newMaster(r.t, o, memoryNetwork{r.t, map[string]*port{}}), map[string]*TestNode{}
	r.master.do(func() { r.master.replaying = true })
	for _, text := range r.early {
		r.startAgent(text, nil)
	}
}

func (r *replay) startAgent(text string, later []Line) {
	flags := startAgent.FindStringSubmatch(text)
	agent := Agent{Host: flags[1], Attributes: map[string]string{}}
	agent.Watts, _ = strconv.ParseFloat(flags[2], 64)
	for attribute := range strings.SplitSeq(flags[3], ";") {
		name, value, _ := strings.Cut(attribute, ":")
		agent.Attributes[name] = value
	}
	switch n := r.nodes[agent.Host]; {
	case n == nil:
		r.nodes[agent.Host] = r.master.AddAgent(agent).(*TestNode)
	case strings.Contains(nextNote(later), "exited with status"):
		// The agent refused its new flags, and the master never heard of it.
	case r.stateless:
		time.Sleep(time.Second) // The agent's start.
		r.nodes[agent.Host], r.stateless = n.Replace(agent), false
	default:
		n.Reconfigure(agent.Watts, agent.Attributes)
		n.Restart()
	}
}

func nextNote(lines []Line) string {
	for _, line := range lines {
		if line.Dir == "note" {
			return line.Text()
		}
	}
	return ""
}

// provider gives the only agent the watts of a recorded resource provider. The
// provider's own API is held to these recordings in package provider.
func (r *replay) provider() {
	var call struct {
		Type  string
		ID    mesos.ResourceProviderID `json:"resource_provider_id"`
		State struct {
			Resources []mesos.Resource
		} `json:"update_state"`
	}
	_ = json.Unmarshal(r.line.Body, &call) // A note is only text.
	switch n := r.nodes["node-1"]; {
	case r.line.Who != "provider":
	case r.line.Dir == "note":
		r.provided = ""
		n.StopProvider()
	case call.Type == "UPDATE_STATE" && r.line.Text() != r.provided:
		r.provided, r.names[call.ID.Value] = r.line.Text(), n.provider
		// It goes by way of the agent, so a launch sent with it reaches the master first.
		time.AfterFunc(5*time.Millisecond, func() { n.SetProviderWatts(call.State.Resources[0].Scalar.Value) })
	case call.Type == "UPDATE_OPERATION_STATUS":
		// The recorded provider took its time, and the test master's answers at once.
		r.mu.Lock()
		defer r.mu.Unlock()
		for i, h := range r.heard {
			if strings.HasPrefix(h.digest, call.Type) {
				r.heard[i].at = r.now()
			}
		}
	}
}

func behaveAsRecorded(info *mesos.TaskInfo) Behaviour {
	b := Interpret(info)
	b.Delay = 100 * time.Millisecond
	if command := info.Command.GetValue(); command == "/no/such/program" || command == "kill -9 $$" {
		b.State = mesos.TASK_FAILED
	}
	if info.Container != nil {
		b = Behaviour{Refused: true, State: mesos.TASK_FAILED, Reason: mesos.REASON_EXECUTOR_TERMINATED}
	}
	// What a resource provider did to these tasks.
	switch info.TaskID.Value {
	case "refused":
		b = Behaviour{Refused: true, State: mesos.TASK_FAILED, Reason: mesos.REASON_CONTAINER_LAUNCH_FAILED}
	case "slow":
		b.Delay = 4 * time.Second
	case "new-0", "new-1", "new-2":
		b = Behaviour{Delay: b.Delay, Refused: true, State: mesos.TASK_DROPPED, Reason: mesos.REASON_INVALID_OFFERS}
	}
	return b
}
