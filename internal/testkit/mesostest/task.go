package mesostest

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"
	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"
)

// task is one launch, as its agent knows it and as the leader does.
type task struct {
	serial    int
	info      *mesos.TaskInfo
	owner     *mesos.FrameworkInfo
	role      string
	node      *TestNode
	resources resourceSet
	behaviour Behaviour
	container string

	// state is the truth; delivered is set once the agent has the task.
	state          mesos.TaskState
	delivered      bool
	started, ended time.Time
	// pending are the updates not yet acknowledged. Only the first is sent.
	pending []mesos.TaskStatus
	// next is the next step of its life, and retry the next repeat of an update.
	next, retry *timer

	// reported is the state of the last update that passed through a leader.
	reported mesos.TaskState
	// frameworkRole is set while the leader knows the task, and charged while it counts
	// its resources.
	frameworkRole *frameworkRole
	charged       bool
}

func terminal(state mesos.TaskState) bool {
	return state != mesos.TASK_STAGING && state != mesos.TASK_STARTING && state != mesos.TASK_RUNNING && state != mesos.TASK_KILLING
}

func inLaunchOrder[K comparable](tasks map[K]*task) []*task {
	return slices.SortedFunc(maps.Values(tasks), func(t, u *task) int { return cmp.Compare(t.serial, u.serial) })
}

func newUUID() []byte {
	id := uuid.New()
	return id[:]
}

// executorLifetime is how long a command executor outlives its task. Launching
// its id again in that time aborts an agent of Mesos 1.11.0.
const executorLifetime = time.Second

func (m *Master) startTask(s *frameworkRole, n *TestNode, info *mesos.TaskInfo, resources resourceSet, earlier *task) {
	t := &task{
		serial: len(m.history), info: info, owner: s.framework.info, role: s.role, node: n, resources: resources,
		behaviour: m.options.Behave(info), container: uuid.NewString(), state: mesos.TASK_STAGING, reported: mesos.TASK_STAGING,
	}
	if earlier != nil && earlier.node == n && earlier.state == mesos.TASK_FINISHED && time.Since(earlier.ended) < executorLifetime {
		t.behaviour = Behaviour{
			Refused: true, State: mesos.TASK_DROPPED, Reason: mesos.REASON_TASK_INVALID,
			Message: "Cannot reuse an already existing executor for a command task",
		}
	}
	if refusal, refused := n.refuseContainer(info.Container); refused {
		t.behaviour = refusal
	}
	m.history, m.sent[info.TaskID.Value], n.tasks[t.serial] = append(m.history, t), t, t
	if t.learn(s); n.linked() {
		t.deliver()
	}
}

// learn makes the task known to the leader.
func (t *task) learn(s *frameworkRole) {
	t.frameworkRole, t.charged = s, !terminal(t.state)
	s.framework.tasks[t.info.TaskID.Value] = t
	if t.charged {
		t.node.allocated.add(t.resources)
		for _, m := range t.resources.amounts() {
			t.node.master.term.allocator.Take(s.id, t.node.handle, m)
		}
	}
}

func (t *task) release() {
	if t.charged {
		t.charged = false
		t.node.allocated.subtract(t.resources)
		for _, m := range t.resources.amounts() {
			t.node.master.term.allocator.Release(t.frameworkRole.id, t.node.handle, m)
		}
	}
}

// forget undoes learn.
func (t *task) forget() {
	if t.frameworkRole != nil {
		t.release()
		delete(t.frameworkRole.framework.tasks, t.info.TaskID.Value)
		t.frameworkRole = nil
	}
}

// discard ends the task with no further update from its agent.
func (t *task) discard(state mesos.TaskState) {
	t.stop(state)
	t.retry.stop()
	t.pending = nil
	t.forget()
	delete(t.node.tasks, t.serial)
}

func (t *task) stop(state mesos.TaskState) {
	if t.next.stop(); terminal(t.state) {
		return
	}
	if t.state, t.ended = state, time.Now(); !t.started.IsZero() {
		t.node.watts -= t.resources.sum().Watts
	}
}

func (t *task) deliver() {
	b, m := t.behaviour, t.node.master
	t.delivered = true
	t.next = m.after(b.Delay, func() {
		if b.Refused {
			t.end(b.State, mesos.SOURCE_AGENT, &b.Reason, b.Message)
			return
		}
		t.started = time.Now()
		t.node.watts += t.resources.sum().Watts
		t.node.peakWatts = max(t.node.peakWatts, t.node.watts)
		t.advance(mesos.TASK_STARTING)
		t.advance(mesos.TASK_RUNNING)
		t.next = m.after(b.RunFor, func() { t.end(cmp.Or(b.State, mesos.TASK_FINISHED), mesos.SOURCE_EXECUTOR, nil, b.Message) })
	})
}

func (t *task) kill(reason *mesos.TaskStatus_Reason) {
	switch t.state {
	case mesos.TASK_STAGING:
		t.end(mesos.TASK_KILLED, mesos.SOURCE_AGENT, mesos.REASON_TASK_KILLED_DURING_LAUNCH.Enum(), "Killed before delivery to the executor")
	case mesos.TASK_RUNNING:
		if t.state = mesos.TASK_KILLING; capable(t.owner, mesos.FrameworkInfo_Capability_TASK_KILLING_STATE) {
			t.advance(mesos.TASK_KILLING)
		}
		linger := t.behaviour.Linger
		if grace := t.info.KillPolicy.GetGracePeriod(); grace != nil {
			linger = min(linger, time.Duration(grace.Nanoseconds))
		}
		t.next.stop()
		t.next = t.node.master.after(linger, func() {
			t.end(mesos.TASK_KILLED, mesos.SOURCE_EXECUTOR, reason, "Command terminated with signal Terminated")
		})
	}
}

func (t *task) advance(state mesos.TaskState) {
	t.state = state
	t.post(t.status(mesos.SOURCE_EXECUTOR))
}

func (t *task) end(state mesos.TaskState, source mesos.TaskStatus_Source, reason *mesos.TaskStatus_Reason, message string) {
	t.stop(state)
	status := t.status(source)
	status.Reason, status.Message = reason, &message
	if t.post(status); t.node.dead && source == mesos.SOURCE_EXECUTOR {
		t.awaitAgent()
	}
}

func timestamp() *float64 { return new(float64(time.Now().UnixNano()) / 1e9) }

func (t *task) status(source mesos.TaskStatus_Source) mesos.TaskStatus {
	return mesos.TaskStatus{
		TaskID: t.info.TaskID, State: t.state.Enum(), Source: &source, AgentID: t.node.info.ID, Timestamp: timestamp(), UUID: newUUID(),
		ExecutorID:      &mesos.ExecutorID{Value: t.info.TaskID.Value},
		ContainerStatus: &mesos.ContainerStatus{ContainerID: &mesos.ContainerID{Value: t.container}},
	}
}

func (t *task) post(status mesos.TaskStatus) {
	if t.pending = append(t.pending, status); len(t.pending) == 1 {
		t.forward()
	}
}

// forward sends the first pending update, again and again until it is acknowledged.
func (t *task) forward() { t.repeat(t.node.master.options.UpdateRetry) }

func (t *task) repeat(retry time.Duration) {
	if t.retry.stop(); len(t.pending) == 0 || !t.node.linked() || t.frameworkRole == nil {
		return
	}
	// Each update also tells the leader the latest state.
	if t.reported = t.pending[0].GetState(); terminal(t.state) {
		t.release()
	}
	t.frameworkRole.framework.send(t.pending[0])
	m := t.node.master
	t.retry = m.after(retry, func() { t.repeat(m.backOff(retry)) })
}

// backOff doubles a delay up to 60 times the first, as Mesos's 10 s become 10 minutes.
func (m *Master) backOff(delay time.Duration) time.Duration {
	return min(2*delay, 60*m.options.UpdateRetry)
}

func (t *task) acknowledge(id []byte) {
	if len(t.pending) == 0 || !bytes.Equal(id, t.pending[0].UUID) || !t.node.linked() {
		return
	}
	if t.pending = t.pending[1:]; len(t.pending) == 0 && terminal(t.state) {
		t.discard(t.state)
		return
	}
	t.forward()
}

// asKnownTo turns into TASK_LOST the states that only partition-aware frameworks know.
func asKnownTo(info *mesos.FrameworkInfo, state mesos.TaskState) *mesos.TaskState {
	switch state {
	case mesos.TASK_DROPPED, mesos.TASK_UNREACHABLE, mesos.TASK_GONE, mesos.TASK_GONE_BY_OPERATOR, mesos.TASK_UNKNOWN:
		if !capable(info, mesos.FrameworkInfo_Capability_PARTITION_AWARE) {
			state = mesos.TASK_LOST
		}
	}
	return &state
}

func (f *framework) send(status mesos.TaskStatus) {
	status.State = asKnownTo(f.info, status.GetState())
	f.stream.send(&api.Event{Type: api.Event_UPDATE, Update: &api.Event_Update{Status: status}})
}

// tell sends one of the master's own updates, which are never repeated.
func (f *framework) tell(id mesos.TaskID, agent *mesos.AgentID, state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	f.send(mesos.TaskStatus{
		TaskID: id, AgentID: agent, State: &state, Source: mesos.SOURCE_MASTER.Enum(), Reason: &reason, Message: &message, Timestamp: timestamp(),
	})
}

// tell sends one of the master's own updates about a task.
func (t *task) tell(state mesos.TaskState, reason mesos.TaskStatus_Reason, message string) {
	if f := t.node.master.term.frameworks[t.owner.ID.Value]; f != nil {
		f.tell(t.info.TaskID, t.node.info.ID, state, reason, message)
	}
}
