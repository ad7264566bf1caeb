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
	rosterFile   = "mesos-nodes.json"
	rosterFormat = 1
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

type storedRoster struct {
	Format int        `json:"format"`
	Nodes  []identity `json:"nodes"`
}

// roster gives each Mesos agent a node, whose name outlasts the agent's id.
type roster struct {
	nodes           []*node
	byName, byAgent map[string]*node
	byHost          map[string][]*node
	// changed is set while there is something to save.
	changed bool
}

func newRoster() roster {
	return roster{byName: map[string]*node{}, byAgent: map[string]*node{}, byHost: map[string][]*node{}}
}

func (r *roster) add(n *node) {
	r.nodes = append(r.nodes, n)
	r.byName[n.Name], r.byAgent[n.Agent] = n, n
	r.byHost[n.Host] = append(r.byHost[n.Host], n)
}

// enrol finds a node for each active agent that has none.
func (r *roster) enrol(list listing) {
	listed := list.byID()
	sharing := map[string]int{}
	var strangers []*api.AgentInfo
	for id, agent := range listed {
		if agent.GetActive() {
			info := &agent.AgentInfo
			sharing[info.Hostname]++
			if r.byAgent[id] == nil {
				strangers = append(strangers, info)
			}
		}
	}
	slices.SortFunc(strangers, func(a, b *api.AgentInfo) int {
		return cmp.Or(cmp.Compare(a.Hostname, b.Hostname), cmp.Compare(a.GetPort(), b.GetPort()), cmp.Compare(a.GetID().GetValue(), b.GetID().GetValue()))
	})
	for _, info := range strangers {
		r.changed = true
		id, alone := info.GetID().GetValue(), sharing[info.Hostname] == 1
		if n := r.vacancy(info, listed, alone); n != nil {
			delete(r.byAgent, n.Agent)
			n.Agent, n.Port, r.byAgent[id] = id, info.GetPort(), n
			continue
		}
		r.add(&node{identity: identity{Name: r.freshName(info, alone), Host: info.Hostname, Port: info.GetPort(), Agent: id}})
	}
}

// vacancy returns the node that an agent with a new id has come back as: the one
// that had its host and port, or its host's only one if that agent has left.
func (r *roster) vacancy(info *api.AgentInfo, listed map[string]*master.Response_GetAgents_Agent, alone bool) *node {
	peers := r.byHost[info.Hostname]
	for _, n := range peers {
		former, known := listed[n.Agent]
		if !former.GetActive() && (n.Port == info.GetPort() || alone && len(peers) == 1 && !known) {
			return n
		}
	}
	return nil
}

func (r *roster) freshName(info *api.AgentInfo, alone bool) string {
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

// load restores the roster of a run that is resumed, if it got as far as saving one.
func (r *roster) load(dir string) error {
	path := filepath.Join(dir, rosterFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var stored storedRoster
	if err := json.Unmarshal(text, &stored); err != nil {
		return fmt.Errorf("%s is damaged; remove it to have the nodes named afresh: %w", path, err)
	}
	if stored.Format > rosterFormat {
		return fmt.Errorf("%s has format %d, and this program reads up to %d; resume with a newer Rheostat", path, stored.Format, rosterFormat)
	}
	for _, id := range stored.Nodes {
		r.add(&node{identity: id, remembered: id.Used})
	}
	return nil
}

// saveRoster writes the roster if it has changed. It takes the lock only to copy it.
func (d *Driver) saveRoster() {
	d.saving.Lock()
	defer d.saving.Unlock()
	stored := storedRoster{Format: rosterFormat}
	d.mu.Lock()
	if d.roster.changed && d.run.Dir != "" {
		for _, n := range d.roster.nodes {
			stored.Nodes = append(stored.Nodes, n.identity)
		}
	}
	d.roster.changed = false
	d.mu.Unlock()
	if stored.Nodes == nil {
		return
	}
	if err := stored.write(filepath.Join(d.run.Dir, rosterFile)); err != nil {
		d.warn("nodes that share a host name may be named otherwise after a resume: %v", err)
	}
}

func (s storedRoster) write(path string) error {
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(path, text, 0o666)
}
