package mesostest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/units"
)

// framework is a framework as the leader knows it.
type framework struct {
	// info has the id, and is replaced and never changed.
	info *mesos.FrameworkInfo
	// stream is nil while it is disconnected.
	stream         *stream
	failover       *timer
	removed        bool
	frameworkRoles map[string]*frameworkRole
	// tasks are those on registered agents whose end is not acknowledged.
	tasks map[string]*task
}

// frameworkRole is a framework in one of its roles.
type frameworkRole struct {
	id        allocator.FrameworkID
	framework *framework
	role      string
}

func (f *framework) id() string { return f.info.ID.Value }

func capable(info *mesos.FrameworkInfo, capability mesos.FrameworkInfo_Capability_Type) bool {
	return slices.ContainsFunc(info.Capabilities, func(c mesos.FrameworkInfo_Capability) bool { return c.Type == capability })
}

func rolesOf(info *mesos.FrameworkInfo) []string {
	if capable(info, mesos.FrameworkInfo_Capability_MULTI_ROLE) {
		return info.Roles
	}
	return []string{info.GetRole()}
}

func (f *framework) format() format {
	refined := capable(f.info, mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT)
	return format{old: !refined, refined: refined}
}

// framework returns a framework, which the leader learns of now if it has not before.
func (t *term) framework(info *mesos.FrameworkInfo) *framework {
	f := t.frameworks[info.ID.Value]
	if f == nil {
		f = &framework{info: info, frameworkRoles: map[string]*frameworkRole{}, tasks: map[string]*task{}}
		t.frameworks[f.id()] = f
	}
	return f
}

// frameworkRole returns a framework as it is in one role. A new one gets no offers.
func (t *term) frameworkRole(f *framework, role string) *frameworkRole {
	s := f.frameworkRoles[role]
	if s == nil {
		s = &frameworkRole{t.allocator.AddFramework(allocator.Framework{Role: role}), f, role}
		t.allocator.DeactivateFramework(s.id)
		f.frameworkRoles[role], t.frameworkRoles = s, append(t.frameworkRoles, s)
	}
	return s
}

func checkRole(role string) error {
	for part := range strings.SplitSeq(role, "/") {
		if part == "" || part == "." || part == ".." || part[0] == '-' || part == "*" && role != "*" ||
			strings.ContainsFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == 0x7f }) {
			return fmt.Errorf("'FrameworkInfo.roles' contains invalid role: Role component '%s' is invalid", part)
		}
	}
	return nil
}

func checkFramework(info *mesos.FrameworkInfo, suppressed []string) error {
	switch multiRole := capable(info, mesos.FrameworkInfo_Capability_MULTI_ROLE); {
	case multiRole && info.Role != nil:
		return errors.New("'FrameworkInfo.role' must not be set when the framework is MULTI_ROLE capable")
	case !multiRole && len(info.Roles) > 0:
		return errors.New("'FrameworkInfo.roles' must not be set when the framework is not MULTI_ROLE capable")
	case info.GetFailoverTimeout() > units.Never.Duration().Seconds():
		return errors.New("the framework failover_timeout is invalid")
	}
	for _, role := range rolesOf(info) {
		if err := checkRole(role); err != nil {
			return err
		}
	}
	if !subset(suppressed, rolesOf(info)) {
		return errors.New("suppressed roles are not contained in the list of roles")
	}
	return nil
}

func subset(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// subscribe puts a framework on a stream. It returns nil if the stream gets only an error.
func (m *Master) subscribe(call *api.Call_Subscribe, s *stream) *framework {
	info := call.FrameworkInfo
	if err := checkFramework(info, call.SuppressedRoles); err != nil {
		s.fail(err.Error())
		return nil
	}
	if info.ID.GetValue() == "" {
		info.ID = &mesos.FrameworkID{Value: fmt.Sprintf("%s-%04d", m.term.id, len(m.term.frameworks))}
	}
	f := m.term.framework(info)
	if f.removed {
		s.fail("Framework has been removed")
		return nil
	}
	if f.info.GetPrincipal() != info.GetPrincipal() {
		s.fail("Changing framework's principal is not allowed")
		return nil
	}
	f.stream.fail("Framework failed over")
	m.deactivate(f)
	f.stream = s
	s.send(&api.Event{Type: api.Event_SUBSCRIBED, Subscribed: &api.Event_Subscribed{
		FrameworkID: info.ID, HeartbeatIntervalSeconds: new(m.options.Heartbeat.Seconds()), MasterInfo: m.info(),
	}})
	s.send(&api.Event{Type: api.Event_HEARTBEAT})
	info.Checkpoint, info.User = f.info.Checkpoint, f.info.User
	m.update(f, info, call.SuppressedRoles)
	for _, t := range inLaunchOrder(f.tasks) {
		t.forward()
	}
	return f
}

// update takes a connected framework's description, and starts offers to its roles.
func (m *Master) update(f *framework, info *mesos.FrameworkInfo, suppressed []string) {
	f.info = info
	a, roles := m.term.allocator, rolesOf(info)
	for _, s := range sorted(f.frameworkRoles) {
		if !slices.Contains(roles, s.role) {
			m.rescind(a.DeactivateFramework(s.id))
		}
	}
	for _, role := range roles {
		s := m.term.frameworkRole(f, role)
		a.UpdateFramework(s.id, allocator.Framework{Role: role, GPUs: capable(info, mesos.FrameworkInfo_Capability_GPU_RESOURCES)})
		if a.ActivateFramework(s.id); slices.Contains(suppressed, role) {
			a.Suppress(s.id)
		}
	}
}

// deactivate takes a framework off its stream, and voids its offers without a word.
func (m *Master) deactivate(f *framework) {
	f.stream = nil
	f.failover.stop()
	for _, s := range f.frameworkRoles {
		m.rescind(m.term.allocator.DeactivateFramework(s.id))
	}
	m.rescindInverse(func(o allocator.InverseOffer) bool { return m.term.frameworkRoles[o.Framework].framework == f })
}

func (m *Master) disconnect(f *framework) {
	m.deactivate(f)
	t := m.term
	f.failover = m.after(units.Seconds(f.info.GetFailoverTimeout()).Duration(), func() {
		if m.term == t {
			m.remove(f)
		}
	})
}

// remove kills a framework's tasks with no update. Those out of reach die when
// their agent returns.
func (m *Master) remove(f *framework) {
	f.stream.end()
	m.deactivate(f)
	for _, t := range f.tasks {
		if t.node.linked() {
			t.discard(mesos.TASK_KILLED)
		} else {
			t.forget()
		}
	}
	for _, s := range f.frameworkRoles {
		m.term.allocator.RemoveFramework(s.id)
	}
	f.removed = true
}
