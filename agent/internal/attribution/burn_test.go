package attribution

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// burn is a script that works in one child after another, and then writes what the
// shell knows of its CPU time.
func burn(children int, report string) string {
	return fmt.Sprintf("for c in $(seq %d); do (i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done); done; times >%s", children, report)
}

func reportedCPU(t *testing.T, report string) (sum units.Seconds) {
	text, err := os.ReadFile(report)
	for field := range strings.FieldsSeq(string(text)) {
		used, _ := time.ParseDuration(field)
		sum += units.SecondsOf(used)
	}
	if sum == 0 {
		t.Fatalf("the shell reported %q, %v", text, err)
	}
	return sum
}
