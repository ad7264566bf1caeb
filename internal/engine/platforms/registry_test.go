package platforms

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

func TestTheMasterPicksAKind(t *testing.T) {
	for master, want := range map[string]string{"local": "local", "sim": "sim", "slurm": "slurm", "a:5050,b:5050": "mesos", "zk://head:2181/mesos": "mesos"} {
		if kind, err := For(master); err != nil || kind.Name != want {
			t.Errorf("%s picks %q, %v", master, kind.Name, err)
		}
	}
	for _, master := range []string{"", "head", "mesos", "simulator"} {
		if _, err := For(master); fault.Status(err) != 2 || !strings.Contains(err.Error(), "local, sim, slurm, HOST:PORT") {
			t.Errorf("%q is not refused with the choices: %v", master, err)
		}
	}
}
