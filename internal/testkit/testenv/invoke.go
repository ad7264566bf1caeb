package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Outcome is how an invocation of the program ended.
type Outcome struct {
	Stdout, Stderr string
	Status         int
}

// Invoke runs the program to its end in a directory.
func Invoke(t testing.TB, dir string, args ...string) Outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), Program(t), args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Expect fails the test unless the status is as given, and each phrase is in
// one of the outputs.
func (o Outcome) Expect(t testing.TB, status int, phrases ...string) Outcome {
	t.Helper()
	output := o.Stdout + o.Stderr
	if o.Status != status {
		t.Fatalf("exit status %d, want %d:\n%s", o.Status, status, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("the output lacks %q:\n%s", phrase, output)
		}
	}
	return o
}

// DirWith returns a temporary directory that holds these files, by name.
func DirWith(t testing.TB, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// FreePort returns the port of a [FreeAddress].
func FreePort(t testing.TB) string {
	t.Helper()
	return strings.TrimPrefix(FreeAddress(t), "127.0.0.1:")
}
