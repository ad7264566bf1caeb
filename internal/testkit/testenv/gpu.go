package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// realSMI is this machine's nvidia-smi, or "". Tests would measure and cap its GPUs along
// with their stand-ins, so it is hidden from them.
var realSMI = func() string {
	stub := filepath.Join(Root(), "internal/testkit/testenv/nogpu")
	path, _ := exec.LookPath("nvidia-smi")
	if path != "" {
		_ = os.Setenv("PATH", stub+string(os.PathListSeparator)+os.Getenv("PATH")) // The name is valid.
	}
	return path
}()

// RealGPU puts the real nvidia-smi back on the PATH, or skips the test even under .ci/run.
func RealGPU(t testing.TB) {
	t.Helper()
	if realSMI == "" || exec.Command(realSMI, "-L").Run() != nil {
		t.Skip("this test needs an NVIDIA GPU")
	}
	OnPath(t, filepath.Dir(realSMI))
}

// OnPath puts a directory first on the PATH until the test ends.
func OnPath(t testing.TB, dir string) {
	t.Setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
}
