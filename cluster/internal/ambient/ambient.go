// Package ambient picks the variables of this process that others get. Any that is not
// on a list might be a secret.
package ambient

import (
	"os"
	"slices"
	"strings"
)

// ForTasks returns those that every task gets, and some more, as NAME=value. A name that
// ends in "_" stands for all that begin with it.
func ForTasks(more ...string) []string {
	allowed := append([]string{
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LANGUAGE", "LC_", "XDG_",
		"LD_LIBRARY_PATH", "PYTHONPATH", "VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "CUDA_DEVICE_ORDER",
	}, more...)
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.ContainsFunc(allowed, func(a string) bool {
			return name == a || strings.HasSuffix(a, "_") && strings.HasPrefix(name, a)
		})
	})
}
