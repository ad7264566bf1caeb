package mesostest

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	api "github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/rheostat-sched/rheostat/internal/allocator"
	"github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/units"
)

// Master is the test master: a whole Mesos cluster in this process, whose tasks
// only pretend to run. It is safe for concurrent use.
type Master struct {
	client
	options Options
	began   time.Time
	network network

	// mu guards all that follows, and all that can be reached from it. Only
	// [Master.do] takes it.
	mu     sync.Mutex
	closed bool
	// term is the leader's memory. It is nil while there is no leader.
	term    *term
	servers []*server
	// announced is the master that the others redirect to. It may be dead, or nil.
	announced *server

	// These outlive a leader, as they do in Mesos's registry and on its agents.
	nodes    []*TestNode
	nodeByID map[string]*TestNode
	schedule maintenance.Schedule
	quotas   map[string]scheduler.Resources
	weights  map[string]float64

	// history has every task in the order of launch, and sent every task id that
	// a framework has asked to launch.
	history   []*task
	sent      map[string]*task
	calls     map[api.Call_Type]int
	intercept func(*api.Call) Fault

	round   *time.Timer
	roundAt units.Seconds
	// replaying leaves rounds, and the return of agents, to the caller.
	replaying bool
}

// term is what one leader knows and the next does not.
type term struct {
	id         string
	allocator  *allocator.Allocator
	frameworks map[string]*framework
	// seats and nodes are indexed by the allocator's ids.
	frameworkRoles []*frameworkRole
	nodes          []*TestNode
	offers         map[string]*offer
	// inverse holds the outstanding inverse offers.
	inverse map[string]allocator.InverseOffer
	serial  int
}

// Start starts a test master and its agents.
func Start(t testing.TB, options Options) *Master {
	t.Helper()
	m := newMaster(t, options, newLoopback(t, options.TLS))
	for _, agent := range options.Agents {
		m.AddAgent(agent)
	}
	return m
}

func newMaster(t testing.TB, options Options, net network) *Master {
	options = options.withDefaults(200 * time.Millisecond)
	if options.Behave == nil {
		options.Behave = Interpret
	}
	if options.Complain == nil {
		options.Complain = func(text string) { t.Errorf("test master: %s", text) }
	}
	m := &Master{
		client: newClient(t, options), options: options, began: time.Now(), network: net,
		nodeByID: map[string]*TestNode{}, quotas: map[string]scheduler.Resources{}, weights: map[string]float64{},
		sent: map[string]*task{}, calls: map[api.Call_Type]int{}, roundAt: units.Never,
	}
	net.equip(&m.client)
	m.round = time.AfterFunc(units.Never.Duration(), func() { m.do(func() { m.roundAt = 0 }) })
	for range options.Masters {
		s := &server{master: m}
		s.port = net.serve(s)
		m.servers, m.addrs = append(m.servers, s), append(m.addrs, s.port.addr())
	}
	t.Cleanup(m.close)
	m.do(m.elect)
	return m
}

func (m *Master) close() {
	m.do(func() {
		m.closed = true
		m.round.Stop()
		m.dropLeader()
		for _, s := range m.servers {
			s.port.close()
		}
		for _, n := range m.nodes {
			n.port.close()
		}
	})
}

// do makes one change to the cluster, and then the offers that are due.
func (m *Master) do(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.term == nil || m.replaying {
		return
	}
	now := m.now()
	next := m.term.allocator.Next(now)
	if next <= now || m.roundAt <= now {
		m.allocate()
		m.roundAt, next = units.Never, m.term.allocator.Next(now)
	}
	if next < m.roundAt {
		m.roundAt = next
		m.round.Reset((next - now).Duration())
	}
}

// after makes a change later, unless the timer is stopped by then.
func (m *Master) after(delay time.Duration, change func()) *timer {
	t := new(timer)
	t.timer = time.AfterFunc(delay, func() {
		m.do(func() {
			if !t.stopped && !m.closed {
				change()
			}
		})
	})
	return t
}

// timer stays stopped even if it has fired and is waiting for the master's lock.
type timer struct {
	timer   *time.Timer
	stopped bool
}

func (t *timer) stop() {
	if t != nil {
		t.stopped = true
		t.timer.Stop()
	}
}

func (m *Master) now() units.Seconds { return units.SecondsOf(time.Since(m.began)) }

// KillMaster implements [Cluster]. For half of [Options.Election] the others
// still redirect to the dead leader, and for the rest they answer 503.
func (m *Master) KillMaster() { m.do(m.killLeader) }

func (m *Master) killLeader() {
	if m.term == nil {
		return
	}
	dead := m.announced
	dead.port.setOpen(false)
	m.dropLeader()
	m.after(m.options.Election/2, func() {
		if m.term == nil && m.announced == dead {
			m.announced = nil
		}
	})
	m.after(m.options.Election, m.elect)
}

// StartMaster implements [Cluster]. If there was no leader, there is one when it returns.
func (m *Master) StartMaster() {
	m.do(func() {
		for _, s := range m.servers {
			s.port.setOpen(true)
		}
		m.elect()
	})
}

func (m *Master) dropLeader() {
	if m.term == nil {
		return
	}
	for _, f := range m.term.frameworks {
		f.failover.stop()
		f.stream.cut()
	}
	m.term = nil
	for _, n := range m.nodes {
		n.timeout.stop()
		if n.registration.known() {
			n.registration = recovered
		}
		for _, t := range n.tasks {
			t.frameworkRole, t.charged = nil, false
		}
	}
}

func (m *Master) elect() {
	up := slices.IndexFunc(m.servers, func(s *server) bool { return s.port.isOpen() })
	if m.term != nil || up < 0 {
		return
	}
	m.announced, m.roundAt = m.servers[up], units.Never
	m.term = &term{
		id: uuid.NewString(),
		allocator: allocator.New(allocator.Config{
			Interval: units.SecondsOf(m.options.Interval), OfferTimeout: units.SecondsOf(m.options.OfferTimeout),
			MinAllocatable: m.options.MinAllocatable, FairnessExcludes: m.options.FairnessExcludes,
		}),
		frameworks: map[string]*framework{}, offers: map[string]*offer{}, inverse: map[string]allocator.InverseOffer{},
	}
	for role, limits := range m.quotas {
		m.term.allocator.SetQuota(role, limits)
	}
	for role, weight := range m.weights {
		m.term.allocator.SetWeight(role, weight)
	}
	for _, n := range m.nodes {
		if n.registration == recovered {
			// Mesos is far more patient here than with an agent that falls silent.
			n.timeout = m.after(m.options.Election+5*m.options.AgentTimeout, n.endRecovery)
		}
		if !m.replaying {
			m.after(m.options.Election, n.connect)
		}
	}
}

// sorted returns a map's values in the order of their keys.
func sorted[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
