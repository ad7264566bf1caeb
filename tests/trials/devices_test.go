package trials

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/testkit/bmctest"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakegpu"
	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

func TestMeasureCountsEachDeviceOnce(t *testing.T) {
	d, machine, bmc := newDesk(t), fakesys.New(t, fakesys.Xeon).Animate(), bmctest.NewRedfish(t)
	d.gpus = fakegpu.New(t, 8)
	bmc.SetWatts("900")
	machine.SetWall(800)
	redfish := fmt.Sprintf("--bmc %s --bmc-credentials-file %s --bmc-ca-file %s", bmc.Config.Address, bmc.Config.CredentialsFile, bmc.Config.CAFile)
	for _, c := range []struct {
		flags, source string
		watts, rest   units.Watts
	}{
		{"--exclude acpi,rapl", "nvidia", 560, 0}, {"--exclude acpi", "rapl+nvidia", 608, 0}, {"", "rapl+nvidia+acpi", 800, 192}, {redfish, "rapl+nvidia+redfish", 900, 292},
	} {
		p := d.start("measure --json --for 1s --sysfs " + machine.Dir() + " " + c.flags).exits(0)
		var m agent.Measurement
		must(t, json.Unmarshal([]byte(p.stdout()), &m))
		// The stand-in's counters are late on a busy machine.
		if string(m.Source) != c.source || math.Abs(float64(m.Watts-c.watts)) > 25 || math.Abs(float64(m.Zones["rest"]-c.rest)) > 50 || math.Abs(float64(m.Zones["gpu-7"]-70)) > 0.01 {
			t.Errorf("with %q, it measures %s", c.flags, p.stdout())
		}
	}
	if writes := d.gpus.Writes(); len(writes) > 0 {
		t.Errorf("measuring set limits: %v", writes)
	}
	_, noPCP, _ := strings.Cut(testenv.FreeAddress(t), ":")
	contains(t, d.start("doctor --pcp-port "+noPCP+" --local-state-dir state --local-sysfs "+machine.Dir()).exits(0).stdout(), "gpu-7", "H100", "the whole node", "can be set")
	bmc.SetWatts("null")
	d.start("measure --for 0.1s --sysfs "+machine.Dir()+" "+redfish).exits(0, "the redfish meter is not used")
	d.start("measure --bmc https://root:hunter2@bmc.invalid").exits(2, "bmc_credentials_file")
}

func TestGPUTasksOnThisMachine(t *testing.T) {
	d := newLocal(t, "[{name: train, cmd: 'echo $CUDA_VISIBLE_DEVICES >> boards; sleep 3', cpu: 1, ram: 16, gpus: 1, inst: 2}]")
	d.write("run.yaml", "workload: tasks.yaml\nlocal: {cpu: 2, gpus: 2, sysfs: sys, state_dir: state}\n")
	d.gpus = fakegpu.New(t, 2)
	d.gpus.SetDemand(0, 270)
	d.gpus.SetDemand(1, 570)
	d.start("run run.yaml --out run").exits(0, "watts cover GPUs")
	var watts []float64
	for _, task := range d.table("run/tasks.csv") {
		number := func(column string) float64 {
			n, _ := strconv.ParseFloat(task[column], 64)
			return n
		}
		watts = append(watts, number("joules")/(number("end_s")-number("start_s")))
	}
	if slices.Sort(watts); math.Abs(watts[0]/200-1) > 0.25 || math.Abs(watts[1]/500-1) > 0.25 {
		t.Errorf("tasks on the boards %q drew %v W above idle, want 200 and 500", strings.Fields(d.read("boards")), watts)
	}
	if writes := d.gpus.Writes(); len(writes) > 0 {
		t.Errorf("a run with no caps set limits: %v", writes)
	}
	contains(t, d.read("run/metrics.csv"), "zone_watts,gpu-1,570")
	contains(t, d.read("run/report.html"), "gpu-1", "570 W", "covering GPUs")
	contains(t, d.read("run/profiles.json"), `"scope": "gpu"`)
}

func TestAKilledRunLeavesNoBoardCapped(t *testing.T) {
	for name, signal := range waysToFallSilent {
		t.Run(name, func(t *testing.T) {
			d := newLocal(t, "[{name: nap, cmd: 'echo $$ > pids; until [ -e done ] || [ ! -e pids ]; do sleep 0.1; done', cpu: 1, ram: 16, gpus: 1}]")
			d.write("run.yaml", "workload: tasks.yaml\nlocal: {gpus: 2, sysfs: sys, state_dir: state}\n")
			d.gpus = fakegpu.New(t, 2)
			d.gpus.SetLimit(1, 650)
			p := d.start("run run.yaml --out run --budget 700W --capper-lease 1s")
			p.until("the task ran", func() bool { return len(d.pids()) == 1 })
			d.gpus.SetDemand(0, 700)
			p.until("its board had all that was spare", func() bool { return d.gpus.Watts() > 550 && d.gpus.Limits()[1] == fakegpu.Min })
			p.signal(signal)
			d.write("done", "")
			testenv.Await(t, "the limits to be as found", func() bool { return slices.Equal(d.gpus.Limits(), []units.Watts{700, 650}) })
			// Ending the run leaves nothing still writing to the test's directory.
			p.signal(syscall.SIGCONT)
			testenv.Await(t, "the scheduler to exit", p.ended)
			d.start("run --resume run --stop").exits(0)
		})
	}
}
