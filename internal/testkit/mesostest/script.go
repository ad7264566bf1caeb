package mesostest

import (
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// Fault is what goes wrong with one call to the scheduler API.
type Fault int

// The faults.
const (
	// Deliver is no fault.
	Deliver Fault = iota
	// DropCall closes the connection before the call is carried out.
	DropCall
	// DropAnswer carries the call out, then closes the connection.
	DropAnswer
	// Swallow answers 202 and does nothing, as a master does that dies just then.
	Swallow
	// Unavailable answers 503.
	Unavailable
)

// Intercept shows a function each well-formed scheduler call before the master
// sees it; nil stops that. The function may be run from several goroutines at
// once, and may block or call the master.
func (m *Master) Intercept(intercept func(*api.Call) Fault) {
	m.do(func() { m.intercept = intercept })
}

func (m *Master) faultFor(call *api.Call) Fault {
	var intercept func(*api.Call) Fault
	if m.do(func() { intercept = m.intercept }); intercept == nil {
		return Deliver
	}
	return intercept(call)
}

func (m *Master) eachStream(act func(*stream)) {
	m.do(func() {
		if m.term != nil {
			for _, f := range m.term.frameworks {
				act(f.stream)
			}
		}
	})
}

// Cut breaks the connection of every subscription.
func (m *Master) Cut() { m.eachStream((*stream).cut) }

// Send sends any event to every subscription, and changes nothing else.
func (m *Master) Send(event *api.Event) { m.eachStream(func(s *stream) { s.send(event) }) }

// End ends a task that runs, as if its command had exited. It reports whether there was one.
func (m *Master) End(id string, state mesos.TaskState, message string) (found bool) {
	m.do(func() {
		t := m.sent[id]
		if found = t != nil && t.delivered && !terminal(t.state); found {
			t.end(state, mesos.SOURCE_EXECUTOR, nil, message)
		}
	})
	return found
}

// Task is a launch that the master accepted.
type Task struct {
	// Info must not be changed.
	Info *mesos.TaskInfo
	Node Node
	// State is the truth, whatever the master or the framework has heard.
	State mesos.TaskState
	// Started and Ended are zero until they happen.
	Started, Ended time.Time
	// Unacknowledged counts the updates that its agent still holds.
	Unacknowledged int
}

// Tasks returns every launch so far, in order.
func (m *Master) Tasks() (tasks []Task) {
	m.do(func() {
		for _, t := range m.history {
			tasks = append(tasks, Task{t.info, t.node, t.state, t.started, t.ended, len(t.pending)})
		}
	})
	return tasks
}

// Launches returns the number of [Master.Tasks].
func (m *Master) Launches() (count int) {
	m.do(func() { count = len(m.history) })
	return count
}

// Live returns the number of tasks that have not ended, on any agent.
func (m *Master) Live() (count int) {
	m.do(func() {
		for _, n := range m.nodes {
			for _, t := range n.tasks {
				if !terminal(t.state) {
					count++
				}
			}
		}
	})
	return count
}

// Calls returns how many scheduler calls of a type have been carried out.
func (m *Master) Calls(call api.Call_Type) (count int) {
	m.do(func() { count = m.calls[call] })
	return count
}

// Reserved implements [Cluster], and includes the agents that are out of reach.
func (m *Master) Reserved() (reserved []mesos.Resource) {
	m.do(func() {
		for _, n := range m.nodes {
			for _, r := range n.total.write(operatorFormat, "") {
				if len(r.Reservations) > 0 && !n.finished && n.registration != markedGone && n.registration != departed {
					reserved = append(reserved, r)
				}
			}
		}
	})
	return reserved
}
