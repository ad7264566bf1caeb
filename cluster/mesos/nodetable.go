package mesos

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/rheostat-sched/rheostat/internal/plumbing/durable"
)

// A node's name depends on which agents were there before it, so the names are
// kept in the run directory for a resume.
const (
	nodesFile   = "mesos-nodes.json"
	nodesFormat = 1
)

// identity is what is kept of a node.
type identity struct {
	Name string `json:"name"`
	Host string `json:"host"`
	Port int32  `json:"port"`
	// Agent is the id of the Mesos agent that is the node now.
	Agent string `json:"agent_id"`
	// Used is set once the node has been one of the run's.
	Used bool `json:"used,omitempty"`
}

type storedNodes struct {
	Format int        `json:"format"`
	Nodes  []identity `json:"nodes"`
}

// nodeTable gives each Mesos agent a node, whose name outlasts the agent's id.
type nodeTable struct {
	all             []*node
	byName, byAgent map[string]*node
	byHost          map[string][]*node
	// changed is set while there is something to save.
	changed bool
}

func newNodeTable() nodeTable {
	return nodeTable{byName: map[string]*node{}, byAgent: map[string]*node{}, byHost: map[string][]*node{}}
}

func (r *nodeTable) add(n *node) {
	r.all = append(r.all, n)
	r.byName[n.Name], r.byAgent[n.Agent] = n, n
	r.byHost[n.Host] = append(r.byHost[n.Host], n)
}

// addAgents finds a node for each active agent that has none.
func (r *nodeTable) addAgents(list agentList) {
	listed := list.byID()
	sharing := map[string]int{}
	var newAgents []*api.AgentInfo
	for id, agent := range listed {
		if agent.GetActive() {
			info := &agent.AgentInfo
			sharing[info.Hostname]++
			if r.byAgent[id] == nil {
				newAgents = append(newAgents, info)
			}
		}
	}
	slices.SortFunc(newAgents, func(a, b *api.AgentInfo) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.GetPort(), b.GetPort()), cmp.Compare(a.GetID().GetValue(), b.GetID().GetValue()))
	})
	for _, info := range newAgents {
		r.changed = true
		id, alone := info.GetID().GetValue(), sharing[info.Hostname] == 1
		if n := r.formerNode(info, listed, alone); n != nil {
			delete(r.byAgent, n.Agent)
			n.Agent, n.Port, r.byAgent[id] = id, info.GetPort(), n
			continue
		}
		r.add(&node{identity: identity{Name: r.freshName(info, alone), Host: info.Hostname, Port: info.GetPort(), Agent: id}})
	}
}

// formerNode returns the node that an agent with a new id has come back as: the one
// that had its host and port, or its host's only one if that agent has left.
func (r *nodeTable) formerNode(info *api.AgentInfo, listed map[string]*master.Response_GetAgents_Agent, alone bool) *node {
	peers := r.byHost[info.Hostname]
	for _, n := range peers {
		former, known := listed[n.Agent]
		if !former.GetActive() && (n.Port == info.GetPort() || alone && len(peers) == 1 && !known) {
			return n
		}
	}
	return nil
}

func (r *nodeTable) freshName(info *api.AgentInfo, alone bool) string {
	name := info.Hostname
	if !alone || len(r.byHost[info.Hostname]) > 0 {
		name = fmt.Sprintf("%s:%d", info.Hostname, info.GetPort())
	}
	unique := name
	for i := 2; r.byName[unique] != nil; i++ {
		unique = fmt.Sprintf("%s#%d", name, i)
	}
	return unique
}

// load restores the node table of a run that is resumed, if it got as far as saving one.
func (r *nodeTable) load(dir string) error {
	path := filepath.Join(dir, nodesFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var stored storedNodes
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("%s is damaged; remove it to have the nodes named afresh: %w", path, err)
	}
	if stored.Format > nodesFormat {
		return fmt.Errorf("%s has format %d, and this program reads up to %d; resume with a newer Rheostat", path, stored.Format, nodesFormat)
	}
	for _, id := range stored.Nodes {
		r.add(&node{identity: id, remembered: id.Used})
	}
	return nil
}

// saveNodes writes the node table if it has changed. It takes the lock only to copy it.
func (d *Driver) saveNodes() {
	d.saving.Lock()
	defer d.saving.Unlock()
	stored := storedNodes{Format: nodesFormat}
	d.mu.Lock()
	if d.nodes.changed && d.run.Dir != "" {
		for _, n := range d.nodes.all {
			stored.Nodes = append(stored.Nodes, n.identity)
		}
	}
	d.nodes.changed = false
	d.mu.Unlock()
	if stored.Nodes == nil {
		return
	}
	if err := stored.write(filepath.Join(d.run.Dir, nodesFile)); err != nil {
		d.warn("nodes that share a host name may be named otherwise after a resume: %v", err)
	}
}

func (s storedNodes) write(path string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text, 0o666)
}
