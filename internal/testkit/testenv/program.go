package testenv

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// build leaves the executable in Go's build cache, where the tests of every
// package share it.
var build = sync.OnceValues(func() ([]byte, error) {
	tool := exec.Command("go", "tool", "-n", "rheostat")
	tool.Dir = Root()
	return tool.Output()
})

// Program returns the path of the rheostat program: RHEOTEST_PROGRAM, or else one
// built from this tree.
func Program(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("RHEOTEST_PROGRAM"); path != "" {
		return path
	}
	path, err := build()
	if err != nil {
		t.Fatalf("building rheostat: %v (try 'go build ./cmd/rheostat')", err)
	}
	return strings.TrimSpace(string(path))
}
