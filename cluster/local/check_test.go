package local_test

import (
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/cluster/local"
	"github.com/rheostat-sched/rheostat/workload"
)

func TestAJobOnSeveralNodesIsRefused(t *testing.T) {
	err := local.Check([]workload.Task{{Name: "one", Nodes: 1}, {Name: "mpi", Nodes: 2}})
	if err == nil || !strings.Contains(err.Error(), `"mpi" asks for 2 nodes`) {
		t.Errorf("got %v", err)
	}
}
