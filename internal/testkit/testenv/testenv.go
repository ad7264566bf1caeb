// Package testenv finds what tests need beyond Go itself. A test whose need is
// not met skips and says why, except under .ci/run, where it fails.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Missing skips the test for want of something, or fails it where
// RHEOTEST_REQUIRE is set.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("RHEOTEST_REQUIRE") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// start is the package's directory, noted before any test can leave it.
var start, _ = os.Getwd()

// Root returns the top of the source tree.
func Root() string {
	for dir := start; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "imports_test.go")); err == nil || dir == filepath.Dir(dir) {
			return dir
		}
	}
}

// Shared returns the path of third-party data, which is kept in a "shared"
// directory beside the source tree.
func Shared(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), "..", "shared", name)
	if _, err := os.Stat(path); err != nil {
		Missing(t, "third-party data at "+path)
	}
	return path
}

// Tool returns the path of something that .ci/tools puts in the directory
// named by RHEOTEST_TOOLS.
func Tool(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("RHEOTEST_TOOLS")
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); dir == "" || err != nil {
		Missing(t, name+" in $RHEOTEST_TOOLS; the scripts in .ci/tools put it there")
	}
	return path
}

// Mesos skips the test unless real Mesos programs are on the PATH. No package
// registry has them, so this alone may skip under .ci/run.
func Mesos(t testing.TB) {
	t.Helper()
	for _, program := range []string{"mesos-master", "mesos-agent"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skipf("this test needs a real %s on the PATH", program)
		}
	}
}
