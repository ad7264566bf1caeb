package mesoscmd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master/calls"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/logs"
)

func unreserve(args ...string) (string, error) {
	var out strings.Builder
	cmd := Unreserve()
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err := cmd.Execute()
	return strings.Join(strings.Fields(out.String()), " "), err
}

func reserve(c mesostest.Cluster, key, value string, watts float64) {
	c.Operator(calls.ReserveResources(api.AgentID{Value: c.Node(0).ID()}, api.Resource{
		Name: "watts", Type: api.SCALAR.Enum(), Scalar: &api.Value_Scalar{Value: watts},
		Reservations: []api.Resource_ReservationInfo{{
			Type: api.Resource_ReservationInfo_DYNAMIC.Enum(), Role: new("energy"),
			Labels: &api.Labels{Labels: []api.Label{{Key: key, Value: &value}}},
		}},
	}))
}

func runDirectory(t *testing.T, id, master string) string {
	settings := configs.Default()
	settings.Master = master
	stored, err := json.Marshal(settings)
	if err != nil {
		t.Fatal(err)
	}
	meta, _ := json.Marshal(logs.Meta{Start: time.Now(), Master: "mesos", Format: logs.Format, ID: id, Settings: stored})
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "run.json"), meta, 0o644); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestUnreserve(t *testing.T) {
	options := mesostest.Options{Agents: []mesostest.Agent{{Host: "localhost", Watts: 200}}}
	mesostest.Each(t, options, func(t *testing.T, c mesostest.Cluster) {
		reserve(c, "rheostat.run", "monday", 50)
		reserve(c, "rheostat.run", "tuesday", 60)
		reserve(c, "job", "monday", 70)
		for _, step := range []struct {
			args []string
			want string
			left int
		}{
			{[]string{"--master", c.Addr()}, "monday localhost 0 0 0 50 tuesday localhost 0 0 0 60", 3},
			{[]string{runDirectory(t, "monday", c.Addr())}, "WATTS monday localhost 0 0 0 50", 2},
			{[]string{"monday", "--master", c.Addr()}, "Run monday has no reservations.", 2},
			{[]string{"tuesday", "--master", c.Addr()}, "WATTS tuesday localhost 0 0 0 60", 1},
			{[]string{"--master", c.Addr()}, "No run has reservations.", 1},
		} {
			out, err := unreserve(step.args...)
			if err != nil || !strings.HasSuffix(out, step.want) || len(c.Reserved()) != step.left {
				t.Fatalf("%v printed %q (%v) and left %v; want %q and %d", step.args, out, err, c.Reserved(), step.want, step.left)
			}
		}
	})
}

func TestBadInput(t *testing.T) {
	for want, args := range map[string][]string{
		"give --master":       {"monday"},
		"only Mesos":          {runDirectory(t, "monday", "sim")},
		"not a run directory": {filepath.Join(t.TempDir(), "missing")},
		"not a host and port": {"--master", "head"},
		"--kill needs a run":  {"--kill", "--master", "127.0.0.1:1"},
	} {
		if _, err := unreserve(args...); fault.Status(err) != 2 || !strings.Contains(err.Error(), want) {
			t.Errorf("%v gives %v, want status 2 and %q", args, err, want)
		}
	}
}
