package servecmd_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/httpapi/discovery"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// site is one user's machine: a working directory, which is their home too, and a
// server in it whose run directory is "run".
type site struct {
	t      testing.TB
	dir    string
	flags  []string
	server *process
	api    *client.Client
}

// onLocal returns a site whose server runs one task at a time, on a machine with no RAPL.
func onLocal(t testing.TB, flags ...string) *site {
	return newSite(t, append([]string{"--local-cpu", "1", "--local-sysfs", t.TempDir()}, flags...)...)
}

func newSite(t testing.TB, flags ...string) *site {
	s := &site{t: t, dir: t.TempDir()}
	s.flags = append([]string{"serve", "--out", "run", "--serve-listen", testenv.FreeAddress(t)}, flags...)
	// Tasks that wait for a gate must not outlive the test.
	t.Cleanup(func() { s.write("gate", "") })
	return s
}

// start starts the server, and waits until it answers.
func (s *site) start() *site {
	s.t.Helper()
	s.server = s.spawn(s.flags...)
	s.server.says("serving on")
	var err error
	if s.api, err = client.Find(client.Where{Server: s.path("run")}); err != nil {
		s.t.Fatal(err)
	}
	s.status()
	return s
}

func (s *site) restart(signal os.Signal, status int) {
	s.t.Helper()
	s.server.signal(signal).exits(status)
	s.start()
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, text string) string {
	if err := os.WriteFile(s.path(name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return name
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(s.path(name))
	return string(text)
}

// gated is a command that lasts until the site has a file named gate.
const gated = "while [ -e run ] && [ ! -e gate ]; do sleep 0.05; done"

// job writes a workload of one task, with a core for each instance. Its watts are
// declared, so that all such tasks are alike to a policy.
func (s *site) job(name, command string, instances int) string {
	return s.write(name+".json", fmt.Sprintf(`[{"name": %q, "cmd": %q, "cpu": 1, "ram": 32, "watts": 10, "inst": %d}]`, name, command, instances))
}

func (s *site) status() client.Status {
	s.t.Helper()
	status, err := s.api.Status(s.t.Context())
	if err != nil {
		s.t.Fatal(err)
	}
	return status
}

func (s *site) awaitRunning(id string) {
	s.t.Helper()
	testenv.Await(s.t, "job "+id+" runs", func() bool {
		job, _ := s.api.Job(s.t.Context(), id)
		return len(job.Tasks) > 0 && !job.Tasks[0].Started.IsZero()
	})
}

// request calls a server without TLS by hand.
func (s *site) request(method, path, token, body string) (status int, answer string) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.note().URL+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	var text bytes.Buffer
	_, _ = text.ReadFrom(response.Body)
	return response.StatusCode, text.String()
}

// metric returns the first value of a metric, or -1 if it has none.
func (s *site) metric(name string) float64 {
	_, page := s.request("GET", "/metrics", s.token(), "")
	found := regexp.MustCompile(`(?m)^rheostat_` + name + `(?:\{.*\})? (\S+)`).FindStringSubmatch(page)
	if found == nil {
		return -1
	}
	value, _ := strconv.ParseFloat(found[1], 64)
	return value
}

func (s *site) note() discovery.Note {
	note, err := discovery.Read(s.path("run"))
	if err != nil {
		s.t.Fatal(err)
	}
	return note
}

func (s *site) token() string {
	text, _ := os.ReadFile(s.note().TokenFile)
	return strings.TrimSpace(string(text))
}

// process is one use of the program.
type process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

func (s *site) run(line string) *process { return s.spawn(strings.Fields(line)...) }

func (s *site) spawn(args ...string) *process {
	p := &process{t: s.t, cmd: exec.Command(testenv.Program(s.t), args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = s.dir, &p.stdout, &p.stderr
	p.cmd.Env = []string{"HOME=" + s.dir, "PATH=" + os.Getenv("PATH")}
	if err := p.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		_ = p.cmd.Process.Signal(os.Interrupt)
		select {
		case <-p.ended:
		case <-time.After(time.Minute):
			_ = p.cmd.Process.Kill()
		}
		if s.t.Failed() {
			s.t.Logf("%v:\n%s", args, p.said())
		}
	})
	return p
}

func (p *process) said() string { return p.stdout.String() + p.stderr.String() }

func (p *process) says(text string) *process {
	p.t.Helper()
	testenv.Await(p.t, "it says "+text, func() bool { return strings.Contains(p.said(), text) })
	return p
}

func (p *process) signal(signal os.Signal) *process {
	_ = p.cmd.Process.Signal(signal)
	return p
}

// exits checks the exit status, which is -1 after SIGKILL, and what was said.
func (p *process) exits(status int, texts ...string) *process {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(2 * time.Minute):
		p.t.Fatalf("%v does not end", p.cmd.Args[1:])
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.t.Fatalf("%v exits with %d, want %d", p.cmd.Args[1:], got, status)
	}
	contains(p.t, p.said(), texts...)
	return p
}

func contains(t testing.TB, whole string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(whole, part) {
			t.Errorf("%q is missing from:\n%s", part, whole)
		}
	}
}

func answerOf[T any](p *process) (answer T) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &answer); err != nil {
		p.t.Fatal(err)
	}
	return answer
}
