package mesostest

import (
	"io"
	"net/http"
	"regexp"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
)

// sandboxFile matches a task's output under its virtual path or its real one.
var sandboxFile = regexp.MustCompile(`/frameworks/([^/]+)/executors/([^/]+)/runs/([^/]+)/(stdout|stderr)$`)

// executorLog stands for the lines that a command executor logs into its task's stderr.
const executorLog = "I20260101 12:00:00.000000  7930 executor.cpp:190] Received LAUNCH event\n"

var errNoFile = &refusal{http.StatusNotFound, "404 Not Found."}

// ServeHTTP is a part of the agent's API: GET_FLAGS, GET_TASKS, READ_FILE and /files/download.
func (n *TestNode) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	refused := errNoFile
	switch strings.TrimPrefix(r.URL.Path, "/slave(1)") {
	case "/api/v1":
		refused = n.serveCall(w, r)
	case "/files/download":
		if text, found := n.file(r.URL.Query().Get("path")); found {
			_, _ = io.WriteString(w, text)
			return
		}
	}
	if refused != nil {
		refused.write(w)
	}
}

// maxRead is the most that READ_FILE returns at once: 16 pages.
const maxRead = 16 * 4096

func (n *TestNode) serveCall(w http.ResponseWriter, r *http.Request) *refusal {
	call := new(agent.Call)
	if refused := decode(w, r, call); refused != nil {
		return refused
	}
	if call.Type == agent.Call_GET_FLAGS {
		return answer(w, r, &agent.Response{Type: agent.Response_GET_FLAGS, GetFlags: &agent.Response_GetFlags{Flags: n.flags()}})
	}
	if call.Type == agent.Call_GET_TASKS {
		return answer(w, r, &agent.Response{Type: agent.Response_GET_TASKS, GetTasks: n.listTasks()})
	}
	if call.Type != agent.Call_READ_FILE || call.ReadFile == nil {
		return &refusal{http.StatusNotImplemented, "The test master's agents lack " + call.Type.String()}
	}
	text, found := n.file(call.ReadFile.Path)
	if !found {
		return errNoFile
	}
	size, length := uint64(len(text)), uint64(maxRead)
	if call.ReadFile.Length != nil {
		length = min(length, *call.ReadFile.Length)
	}
	start := min(call.ReadFile.Offset, size)
	return answer(w, r, &agent.Response{
		Type: agent.Response_READ_FILE, ReadFile: &agent.Response_ReadFile{Size_: size, Data: []byte(text[start:min(start+length, size)])},
	})
}

func (n *TestNode) listTasks() *agent.Response_GetTasks {
	list := new(agent.Response_GetTasks)
	n.master.do(func() {
		for _, t := range inLaunchOrder(n.tasks) {
			listed := mesos.Task{Name: t.info.Name, TaskID: t.info.TaskID, FrameworkID: *t.owner.ID, AgentID: *n.info.ID, State: t.state.Enum()}
			switch {
			case !t.delivered:
			case terminal(t.state):
				list.TerminatedTasks = append(list.TerminatedTasks, listed)
			case t.state == mesos.TASK_STAGING:
				list.QueuedTasks = append(list.QueuedTasks, listed)
			default:
				list.LaunchedTasks = append(list.LaunchedTasks, listed)
			}
		}
	})
	return list
}

func (n *TestNode) file(path string) (text string, found bool) {
	parts := sandboxFile.FindStringSubmatch(path)
	if parts == nil {
		return "", false
	}
	n.master.do(func() {
		t := n.master.sent[parts[2]]
		found = t != nil && t.node == n && !t.started.IsZero() && t.owner.ID.Value == parts[1] && (parts[3] == "latest" || parts[3] == t.container)
		if found {
			text = map[string]string{"stdout": t.behaviour.Stdout, "stderr": executorLog + t.behaviour.Stderr}[parts[4]]
		}
	})
	return text, found
}
