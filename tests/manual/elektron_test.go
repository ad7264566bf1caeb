package manual

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/mesostest"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

// Elektron's own files go through its own command line. The test master has none of
// the hosts that the PCP config names, so nothing tries to reach them.
func TestElektronsFiles(t *testing.T) {
	t.Parallel()
	dir := testenv.Shared(t, "data/elektron")
	port := testenv.FreePort(t)
	testenv.Serve(t, "http://127.0.0.1:"+port+"/healthz", testenv.Program(t), "agent", "--listen", "127.0.0.1:"+port,
		"--sysfs", t.TempDir(), "--state-dir", t.TempDir())
	for _, test := range []struct {
		workload, flag, file string
		status               int
		want                 string
	}{
		{"workload_sample.json", "-spConfig", "schedPolConfig.json", 0, `"tasks_finished": 20`},
		{"workload_sample-2016.json", "-pcpCF", "pcp-config-stratos-2016.txt", 0, `"tasks_finished": 10`},
		{"workload_1-2016.json", "-spConfig", "schedPolConfig.json", 0, `"tasks_finished": 10`},
		{"workload_sample.json", "-pcpCF", "pcp-config-template.txt", 2, "pcp-config-template.txt:1"},
	} {
		t.Run(fmt.Sprint(test.workload, " ", test.file), func(t *testing.T) {
			t.Parallel()
			master := mesostest.Start(t, mesostest.Options{Agents: []mesostest.Agent{
				{Host: "127.0.0.1", Watts: 250, Attributes: map[string]string{"class": "A", "rheostat_port": port}},
			}})
			testenv.Invoke(t, t.TempDir(), "-m", master.Addr(), "-w", filepath.Join(dir, test.workload), "-waar", "-cmw", "-p", "old",
				fmt.Sprint("-ssp=", test.flag == "-spConfig"), test.flag, filepath.Join(dir, test.file), "--json", "--pcp-port", testenv.FreePort(t),
			).Expect(t, test.status, "the same as a run file", test.want)
		})
	}
}
