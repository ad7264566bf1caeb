package manual

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/internal/cli"
	"github.com/rheostat-sched/rheostat/internal/cli/elektronline"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// reachesOut matches what a block must not do unmarked: use privilege, reach
// servers that are not the test's, or start the tests again.
var reachesOut = regexp.MustCompile(`\b(sudo|docker|systemctl|curl|ssh|scp|apt|git clone|go (test|get|generate))\b|\.ci/|packaging/|://|@latest|(--master|-m)[ =]\S+:\d`)

func (b block) runs() bool {
	return b.is("sh") && !slices.ContainsFunc(b.info, func(word string) bool { return strings.HasPrefix(word, "needs=") })
}

func TestCommandsRun(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		script := ""
		for _, b := range p.blocks {
			if !b.runs() {
				continue
			}
			if found := reachesOut.FindString(b.text); found != "" {
				t.Fatalf("line %d: a block with %q is not run here; mark it like \"sh needs=cluster\"", b.line, found)
			}
			script += fmt.Sprintf("echo '== the block at line %d'\n%s", b.line, b.text)
		}
		if script != "" {
			t.Parallel()
			runScript(t, script)
		}
	})
}

func runScript(t *testing.T, script string) {
	home := t.TempDir()
	tree := filepath.Join(home, "clone")
	copyTree(t, tree)
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-e", "-c", script)
	shell.Dir, shell.Stdout, shell.Stderr, shell.SysProcAttr = tree, log, log, &syscall.SysProcAttr{Setpgid: true}
	shell.Env = environment(t, home)
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	err = shell.Wait()
	// A page may leave a server in the background.
	_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
	if output, _ := os.ReadFile(log.Name()); err != nil {
		t.Errorf("%v, after:\n%s", err, output[max(0, len(output)-3000):])
	}
}

// environment is a newcomer's, with this machine's Go. No default in it leads to
// this machine's power limits, files or servers.
func environment(t *testing.T, home string) []string {
	t.Helper()
	bin := filepath.Join(home, "bin")
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "RHEOSTAT_") || strings.HasPrefix(entry, "XDG_")
	})
	for _, name := range []string{"GOENV", "GOCACHE", "GOPATH"} {
		value, err := exec.Command("go", "env", name).Output()
		if err != nil {
			t.Fatal(err)
		}
		env = append(env, name+"="+strings.TrimSpace(string(value)))
	}
	return append(env,
		"HOME="+home, "GOBIN="+bin, "PATH="+strings.Join([]string{bin, filepath.Dir(testenv.Program(t)), os.Getenv("PATH")}, ":"),
		"RHEOSTAT_STATE_DIR="+home, "RHEOSTAT_SYSFS="+home, "RHEOSTAT_LOCAL_SYSFS="+home,
		"RHEOSTAT_PCP_PORT="+testenv.FreePort(t), "RHEOSTAT_PMCD="+testenv.FreeAddress(t), "RHEOSTAT_AGENTS_PORT="+testenv.FreePort(t),
		"RHEOSTAT_LISTEN="+testenv.FreeAddress(t), "RHEOSTAT_SERVE_LISTEN="+testenv.FreeAddress(t),
	)
}

// copyTree copies what a fresh clone has.
func copyTree(t *testing.T, to string) {
	t.Helper()
	if err := os.Mkdir(to, 0o755); err != nil {
		t.Fatal(err)
	}
	tar := exec.Command("sh", "-c", `tar -cf - --exclude=./.git --exclude=./.ci --exclude=./runs --exclude=./dist --exclude='go.work*' . | tar -xf - -C "$0"`, to)
	tar.Dir = testenv.Root()
	if output, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

var (
	// invocation captures the program's arguments, up to a comment or the shell's next operator.
	invocation = regexp.MustCompile(`(?m)(?:^ *|sudo |[;&|(] *|go run \S*/|^\./)rheostat((?: +(?:'[^']*'|"[^"]*"|[^\s#;&|<>)])+)*)`)
	word       = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

func TestCommandsExist(t *testing.T) {
	eachPage(t, func(t *testing.T, p page) {
		for _, b := range p.blocks {
			if b.is("sh") {
				for _, err := range mistakesIn(b.text) {
					t.Errorf("line %d: %v", b.line, err)
				}
			}
		}
	})
}

func TestMistakesAreFound(t *testing.T) {
	for script, want := range map[string]int{
		"sudo rheostat agent restore --force # --nothing\nrheostat -m head:5050 -w w.json -waar > log": 0,
		"rheostat runn\nrheostat agent restor\nsudo rheostat run \\\n  --polcy x":                      3,
		"go run ./cmd/rheostat run a b && rheostat -w w.json -war":                                     2,
	} {
		if got := mistakesIn(script); len(got) != want {
			t.Errorf("%q: got %v, want %d mistakes", script, got, want)
		}
	}
}

func mistakesIn(script string) (mistakes []error) {
	for _, match := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		if err := parse(word.FindAllString(match[1], -1)); err != nil {
			mistakes = append(mistakes, fmt.Errorf("rheostat%s: %w", match[1], err))
		}
	}
	return mistakes
}

// parse reads a command line as the program does, and runs nothing.
func parse(args []string) error {
	if elektronline.Is(args) {
		_, err := elektronline.Parse(args, time.Now())
		return err
	}
	root := cli.NewRoot()
	root.InitDefaultCompletionCmd(args...)
	root.InitDefaultVersionFlag()
	cmd, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}
