package schedulers

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// Switching describes a policy that hands each window of tasks to another.
type Switching struct {
	// TaskDist gives, for each policy to switch among, the ratio of light to heavy
	// tasks that suits it.
	TaskDist map[string]float64
	// Criteria is "taskDist", "round-robin" or "rev-round-robin".
	Criteria string
	// First, if set, is the policy for the first window.
	First string
	// Window is the number of instances placed between choices. If it is 0, a
	// window is as many as the cluster has room for.
	Window int
	// Params are the policies' own settings.
	Params map[string]string
}

type ringEntry struct {
	name     string
	taskDist float64
	policy   scheduler.Policy
}

type switching struct {
	// ring is by ascending taskDist. step is how a round robin moves along it, or 0.
	ring []ringEntry
	step int
	at   int

	fixedWindow     int
	first, fallback ringEntry
	current         scheduler.Policy
	// left is how many more instances the current policy may place.
	left int
}

// NewSwitching makes a policy that switches among registered ones.
func NewSwitching(config Switching) (scheduler.Policy, error) {
	s := &switching{fixedWindow: config.Window, fallback: ringEntry{name: "bin-packing", policy: binPacking{}}}
	for name, taskDist := range config.TaskDist {
		policy, name, err := NewTuned(name, config.Params)
		if err != nil {
			return nil, err
		}
		s.ring = append(s.ring, ringEntry{name, taskDist, policy})
	}
	if len(s.ring) == 0 {
		return nil, errors.New("there is no policy to switch among; give at least one a taskDist above 0")
	}
	slices.SortFunc(s.ring, func(a, b ringEntry) int {
		return cmp.Or(cmp.Compare(a.taskDist, b.taskDist), strings.Compare(a.name, b.name))
	})
	switch normalize(config.Criteria) {
	case "taskdist", "":
	case "round-robin":
		s.step, s.at = 1, len(s.ring)-1
	case "rev-round-robin":
		s.step = -1
	default:
		return nil, fmt.Errorf("there is no switching criterion %q; choose taskDist, round-robin or rev-round-robin", config.Criteria)
	}
	if config.First == "" {
		return s, nil
	}
	var err error
	if s.first.policy, s.first.name, err = NewTuned(config.First, config.Params); err != nil {
		return nil, err
	}
	if s.at = slices.IndexFunc(s.ring, func(e ringEntry) bool { return e.name == s.first.name }); s.at < 0 && s.step != 0 {
		return nil, fmt.Errorf("a round robin cannot start at %s, which has no taskDist; give it one or start elsewhere", s.first.name)
	}
	return s, nil
}

func (s *switching) Place(v scheduler.View) {
	if s.left == 0 {
		s.openWindow(v)
	}
	s.current.Place(windowed{v, s})
	if s.left == 0 {
		v.Later(1) // the offers that it did not get to are for the next policy
	}
}

func (s *switching) openWindow(v scheduler.View) {
	window := s.window(v)
	size := s.fixedWindow
	if size == 0 {
		for _, part := range window {
			size += part.instances
		}
	}
	// With no room for the first in line nothing changes, but others may pass it.
	if s.left = max(size, 1); size == 0 && s.current != nil {
		return
	}
	next, reason := s.choose(window)
	s.current = next.policy
	v.Switched(next.name, s.left, reason)
}

// part is the instances of one task that are inside a window.
type part struct {
	task      *scheduler.Task
	instances int
}

// window takes instances in order of arrival: the fixed number, or as many as fit
// the cluster's pooled cpu and ram.
func (s *switching) window(v scheduler.View) []part {
	var room scheduler.Resources
	if s.fixedWindow == 0 {
		for _, n := range v.Nodes() {
			if n.Up() {
				room = room.Plus(n.Unused())
			}
		}
	}
	var window []part
	left := s.fixedWindow
	for t := range v.Waiting() {
		need := t.Needs(v.Kinds()[0])
		if s.fixedWindow == 0 {
			left = int(min(room.CPU/max(need.CPU, 1), room.RAM/max(need.RAM, 1)))
		}
		count := min(t.Left(), left)
		if count > 0 {
			window = append(window, part{t, count})
		}
		if count < t.Left() {
			break
		}
		left -= count
		for range count {
			room = room.Minus(need)
		}
	}
	return window
}

func (s *switching) choose(window []part) (ringEntry, string) {
	if s.current == nil && s.first.policy != nil {
		return s.first, "the first policy is fixed"
	}
	if s.step != 0 {
		s.at = (s.at + s.step + len(s.ring)) % len(s.ring)
		return s.ring[s.at], "its turn"
	}
	light, heavy := countLightAndHeavy(window)
	if light == 0 || heavy == 0 {
		return s.fallback, "the window's tasks do not fall into light and heavy"
	}
	ratio := float64(light) / float64(heavy)
	// Of two that are equally near, MinFunc returns the first, which is the lower.
	nearest := slices.MinFunc(s.ring, func(a, b ringEntry) int {
		return cmp.Compare(math.Abs(a.taskDist-ratio), math.Abs(b.taskDist-ratio))
	})
	return nearest, fmt.Sprintf("%d light tasks to %d heavy", light, heavy)
}

// windowed is a view that closes when the window is used up.
type windowed struct {
	scheduler.View
	s *switching
}

func (w windowed) Offers() iter.Seq[*scheduler.Node] {
	return func(yield func(*scheduler.Node) bool) {
		for n := range w.View.Offers() {
			if w.s.left == 0 || !yield(n) {
				return
			}
		}
	}
}

func (w windowed) Launch(t *scheduler.Task, n *scheduler.Node) bool {
	if w.s.left == 0 || !w.View.Launch(t, n) {
		return false
	}
	w.s.left--
	return true
}
