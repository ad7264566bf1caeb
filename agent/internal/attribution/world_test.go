package attribution

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// world is a /proc and a /sys of plain files, in which a test runs processes by hand.
// Times are in ticks.
type world struct {
	*Tracker
	t            testing.TB
	dir          string
	processes    map[int]*fake
	lastPID      int
	uptime, busy int
	warnings     chan string
}

type fake struct {
	pid, parent, start, own, reaped int
	name                            string
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, dir: t.TempDir(), processes: map[int]*fake{}, uptime: 10_000, busy: 1, warnings: make(chan string, 100)}
	w.spawn(nil, "init")
	return w
}

func (w *world) begin(config Config) {
	w.pass(100)
	config.Proc, config.Sys = w.dir+"/proc", w.dir+"/sys"
	config.Warn = func(message string) { w.warnings <- message }
	w.Tracker = New(config)
}

func (w *world) write(path, format string, args ...any) {
	path = filepath.Join(w.dir, path)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		w.t.Fatal(err)
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o644); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) pass(ticks int) {
	w.uptime += ticks
	w.write("proc/uptime", "%.2f 0\n", float64(w.uptime)/100)
	w.write("proc/stat", "cpu  %d 0 0 99999 777 0 0 555 0 0\ncpu0 1 2 3\n", w.busy)
}

func (w *world) show(p *fake) {
	w.write(fmt.Sprint("proc/", p.pid, "/stat"), "%d (%s) S %d 0 0 0 -1 4194304 0 0 0 0 %d 0 0 %d 20 0 1 0 %d%s 17 0\n",
		p.pid, p.name, p.parent, p.own, p.reaped, p.start, strings.Repeat(" 0", 15))
}

func (w *world) spawn(parent *fake, name string, environ ...string) *fake {
	w.lastPID++
	p := &fake{pid: w.lastPID, name: name, start: w.uptime}
	if parent != nil {
		p.parent = parent.pid
	}
	w.processes[p.pid] = p
	w.exec(p, name, environ...)
	w.write("proc/loadavg", "0.1 0.2 0.3 1/99 %d\n", w.lastPID)
	return p
}

func (w *world) exec(p *fake, name string, environ ...string) {
	p.name = name
	w.write(fmt.Sprint("proc/", p.pid, "/environ"), "%s", strings.Join(environ, "\x00"))
	w.show(p)
}

func (w *world) cgroup(p *fake, lines string) {
	w.write(fmt.Sprint("proc/", p.pid, "/cgroup"), "%s\n", lines)
}

// executor starts a command executor as a Mesos agent does.
func (w *world) executor(task, agent, endpoint string) *fake {
	return w.spawn(w.spawn(nil, "mesos-container"), "mesos-executor", "MESOS_EXECUTOR_ID="+task, "MESOS_SLAVE_ID="+agent,
		"MESOS_AGENT_ENDPOINT="+endpoint, "MESOS_DIRECTORY=/var/lib/mesos/executors/"+task+"/runs/c-"+task)
}

func (w *world) run(p *fake, ticks int) {
	p.own, w.busy = p.own+ticks, w.busy+ticks
	w.show(p)
}

// end removes a process. Its parent, if it has one, waits for it.
func (w *world) end(p *fake) {
	if parent := w.processes[p.parent]; parent != nil {
		parent.reaped += p.own + p.reaped
		w.run(parent, 1)
	}
	delete(w.processes, p.pid)
	os.RemoveAll(fmt.Sprint(w.dir, "/proc/", p.pid))
}

// second ends a second of 40 W idle, in which each busy tick cost one joule.
func (w *world) second() Split {
	w.pass(100)
	dynamic := int64(time.Duration(w.busy)*tick-w.Tracker.busy) / int64(tick) * 1e6
	split := w.Split(40e6+dynamic, 1, 40)
	checkBalance(w.t, split, 40e6+dynamic)
	return split
}

// expect ends a second, and compares each task's total joules, with "." after a
// final one and "?" after an unknown one.
func (w *world) expect(want string) {
	w.t.Helper()
	if got := describe(w.second()); got != want {
		w.t.Fatalf("got %q, want %q", got, want)
	}
}

func describe(split Split) string {
	var parts []string
	for _, task := range split.Tasks {
		part := fmt.Sprint(task.Key, "=", float64(task.Total)/1e6)
		if task.Unknown != "" {
			part += "?"
		}
		if task.Final {
			part += "."
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func checkBalance(t interface{ Fatalf(string, ...any) }, split Split, microjoules int64) {
	sum, least := split.Idle+split.Other, min(split.Idle, split.Other)
	for _, task := range split.Tasks {
		sum, least = sum+task.Energy, min(least, task.Energy)
	}
	if sum != microjoules || least < 0 {
		t.Fatalf("%d µJ were split as %+v", microjoules, split)
	}
}
