package cli

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// capped runs the program with 400 MiB for its data, past which it crashes.
func capped(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "sh", append([]string{"-c", `ulimit -d 409600 && exec "$0" "$@"`, testenv.Program(t)}, args...)...)
	cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "GOMAXPROCS=2", "XDG_STATE_HOME="+dir, "XDG_CONFIG_HOME="+dir)
	return cmd
}

// packed returns a gzip file of head, and then about this many MiB of filler.
func packed(t *testing.T, head, filler string, mebibytes int) string {
	member := func(text string) string {
		var file bytes.Buffer
		packer := gzip.NewWriter(&file)
		if _, err := packer.Write([]byte(text)); err != nil || packer.Close() != nil {
			t.Fatal("cannot pack")
		}
		return file.String()
	}
	return member(head) + strings.Repeat(member(strings.Repeat(filler, 1<<20/len(filler))), mebibytes)
}

func TestTheWorstFilesAreRefusedUnderAMemoryCap(t *testing.T) {
	const header = "name,cmd,cpu,ram\n"
	ones := strings.Repeat("1,", 4_000_000)
	for _, c := range []struct{ flag, name, text, want string }{
		{"--workload", "w.gz", packed(t, header, "a,b,1,1\n", 600), "limit of 512 MiB"},
		{"--workload", "w.gz", packed(t, header, ",", 100), "w.gz:2: the row is past the limit"},
		{"--workload", "w.gz", packed(t, header+`"`, "a\n", 100), "w.gz:2: the row is past the limit"},
		{"--workload", "w.gz", packed(t, "[", "{},", 100), "task 1: cmd is missing"},
		{"--workload", "w.gz", packed(t, "[", " ", 100), "past the limit of 16 MiB"},
		{"--workload", "w.json", `[{"draw": [` + ones + "1]}]", "past the limit of 1000000 values"},
		{"--workload", "w.yaml", "[" + ones + "1]", "task 1: expected fields"},
		{"--workload", "w.yaml", strings.Repeat("- 1\n", 4_000_000), "task 1: expected fields"},
		{"--workload", "w.yaml", "- draw: [" + ones + "1]", "use JSON"},
		{"--profiles", "p.json", `{"profiles": [` + strings.Repeat("{},", 5_000_000) + "{}]}", "past the limit of 3000000 entries"},
		{"--budget", "s.csv", "time,watts\n" + strings.Repeat(",", 16<<20), "s.csv:2: the row is past the limit"},
		{"--", "run.yaml", "nodes: [" + ones + "1]", "use JSON"},
		{"--", "run.yaml", "policy: &a " + ones[:1<<20] + "\nnodes: [" + strings.Repeat("*a, ", 1e5) + "]", "use JSON"},
		{"--", "run.yaml", "nodes: [" + strings.Repeat("'n[1-999999]', ", 1000) + "]\npolicy: x", "unknown policy"},
	} {
		cmd := capped(t, testenv.DirWith(t, map[string]string{c.name: c.text}), "run", "--dry-run", c.flag, c.name)
		if output, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(output), c.want) {
			t.Errorf("%s, %.40q: got %.300q; want %q", c.name, c.text, output, c.want)
		}
	}
}

func TestTheWorstRequestIsRefusedUnderAMemoryCap(t *testing.T) {
	const token = "0123456789abcdef0123456789abcdef"
	dir, address := testenv.DirWith(t, map[string]string{"token": token}), testenv.FreeAddress(t)
	server := capped(t, dir, "serve", "--serve-listen", address, "--serve-token-file", "token", "--local-sysfs", dir, "--local-state-dir", dir)
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() }) // The test's context has ended it.
	post := func(body string) string {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+address+"/v1/jobs", strings.NewReader(body))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		answer, _ := io.ReadAll(response.Body)
		return string(answer)
	}
	testenv.Await(t, "the server", func() bool { return strings.Contains(post("{}"), "at least one") })
	if got := post(`{"tasks":[` + strings.Repeat("{},", 10_000_000) + "{}]}"); !strings.Contains(got, "task 1 ") {
		t.Errorf("got %.300q; want the first task refused", got)
	}
}
