package attribution

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// cgroup is a place in a hierarchy that counts CPU time.
type cgroup struct {
	// v1 is set for the cpuacct hierarchy, and unset for the unified one.
	v1   bool
	path string
	// id is the container that the path was cut at.
	id string
}

type cgroups []cgroup

// cgroups reads /proc/PID/cgroup, whose lines are "ID:CONTROLLERS:PATH".
func (k *kernel) cgroups(pid int) cgroups {
	text, _ := k.read(k.path(pid, "cgroup"))
	return parseCgroups(string(text))
}

func parseCgroups(text string) (found cgroups) {
	for line := range strings.Lines(text) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		// A path outside the reader's cgroup namespace starts with "/..".
		if len(fields) < 3 || strings.HasPrefix(fields[2], "/..") {
			continue
		}
		if v1 := slices.Contains(strings.Split(fields[1], ","), "cpuacct"); v1 || fields[1] == "" {
			found = append(found, cgroup{v1: v1, path: fields[2]})
		}
	}
	return found
}

// named returns the cgroup of a Mesos container. Its counter covers the "leaf"
// and the nested containers below it.
func (groups cgroups) named(container string) cgroup {
	for _, g := range groups {
		if above, _, found := strings.Cut(g.path+"/", "/"+container+"/"); found && container != "" {
			return cgroup{g.v1, above + "/" + container, container}
		}
	}
	return cgroup{}
}

// dockerPath matches down to the innermost container, which is "docker/ID" under
// the cgroupfs driver and "docker-ID.scope" under the systemd one.
var dockerPath = regexp.MustCompile(`^.*[/-]([0-9a-f]{64})(?:\.scope)?`)

// docker returns the cgroup of the Docker container that a process is in.
func (groups cgroups) docker() cgroup {
	for _, g := range groups {
		if match := dockerPath.FindStringSubmatch(g.path); match != nil {
			return cgroup{g.v1, match[0], match[1]}
		}
	}
	return cgroup{}
}

// group is a cgroup's CPU counter, which includes processes that have exited.
type group struct {
	cgroup
	file keptFile
	used time.Duration
}

// count makes a cgroup part of the account, and reports whether it could.
func (a *account) count(k *kernel, c cgroup) bool {
	if c.id == "" || slices.ContainsFunc(a.groups, func(g *group) bool { return g.id == c.id }) {
		return c.id != ""
	}
	mounts, counter := []string{"", "unified"}, "cpu.stat"
	if c.v1 {
		mounts, counter = []string{"cpuacct", "cpu,cpuacct"}, "cpuacct.usage"
	}
	for _, mount := range mounts {
		g := &group{cgroup: c}
		if g.file.open(filepath.Join(k.sys, "fs/cgroup", mount, c.path, counter)); g.read(k) {
			a.groups = append(a.groups, g)
			return true
		}
		g.file.close()
	}
	return false
}

func (g *group) exists() bool {
	_, err := os.Stat(g.file.file.Name())
	return err == nil
}

func (a *account) readGroups(k *kernel) {
	for _, g := range a.groups {
		g.read(k)
	}
}

// read updates the counter. Once the cgroup is removed, the last value stands.
func (g *group) read(k *kernel) bool {
	text := k.reread(g.file)
	unit := time.Nanosecond
	if !g.v1 {
		_, text, _ = bytes.Cut(text, []byte("usage_usec "))
		unit = time.Microsecond
	}
	text, _, _ = bytes.Cut(text, []byte("\n"))
	count, err := strconv.ParseInt(string(text), 10, 64)
	if err == nil {
		g.used = max(g.used, time.Duration(count)*unit)
	}
	return err == nil
}
