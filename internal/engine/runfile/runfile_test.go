package runfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/configs"
)

// write makes files in a new directory, from names and contents in turn, and
// returns the path of the first.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func flagsOf(t *testing.T, args ...string) *pflag.FlagSet {
	t.Helper()
	flags := new(pflag.FlagSet)
	AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

func load(t *testing.T, file string, args ...string) configs.Run {
	t.Helper()
	run, err := Load(file, flagsOf(t, args...))
	if err != nil {
		t.Fatal(err)
	}
	return run
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v; want an error with %q", err, want)
	}
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+v\nwant %+v", got, want)
	}
}

const runFile = `
Master: zk://me:hunter2/@head:2181/mesos
workload: w.json
policy: bin-packing
seed: -2
capper: {name: extrema, hi: 1.2 kW}
budget:
  limit: night.csv
  groups: [{where: {Rack: R1}, limit: 4kW}]
agents: {token_file: token}
local.ram: 4GiB
class-to-watts: no
influx:
`

func writeRun(t *testing.T) string {
	return write(t, "run.yaml", "\ufeff"+runFile, "token", "hunter2\r\n", "night.csv", "0,5kW\n")
}

func TestFlagsWinOverVariablesWhichWinOverTheFile(t *testing.T) {
	file := writeRun(t)
	t.Setenv("RHEOSTAT_POLICY", "spread")
	t.Setenv("RHEOSTAT_CAPPER", "uniform")
	t.Setenv("RHEOSTAT_MESOS_SECRET", "s")
	got := load(t, file, "--capper=share", "--fail-fast", "--profiles=p.json", "--nodes=n[1,3],b", "--nodes=c", "--watts=Ignore")

	want, dir := configs.Default(), filepath.Dir(file)
	want.Master, want.Workload, want.Seed = "zk://me:hunter2/@head:2181/mesos", filepath.Join(dir, "w.json"), -2
	want.Policy, want.Capper.Name, want.Capper.Hi, want.Watts = "spread", "share", "1200W", "ignore"
	want.Budget.Limit = filepath.Join(dir, "night.csv")
	want.Budget.Groups = []configs.BudgetGroup{{Where: map[string]string{"Rack": "R1"}, Limit: "4kW"}}
	want.Agents.Token, want.Agents.TokenFile, want.Mesos.Secret = "hunter2", filepath.Join(dir, "token"), "s"
	want.Local.RAM, want.ClassToWatts, want.FailFast, want.Nodes = 4096, false, true, []string{"n[1,3]", "b", "c"}
	want.Profiles, _ = filepath.Abs("p.json")
	wantEqual(t, got, want)
}

func TestASecretAndItsFileAreOneSetting(t *testing.T) {
	file := writeRun(t)
	t.Setenv("RHEOSTAT_AGENTS_TOKEN", "from the variable")
	wantEqual(t, load(t, file).Agents.Token, "from the variable")
	wantEqual(t, load(t, file, "--agents-token-file", write(t, "other", "from the flag")).Agents.Token, "from the flag")
	if flagsOf(t).Lookup("agents-token") != nil {
		t.Error("a secret has a flag")
	}
}

func TestStoredSettingsRepeatTheRunAndHoldNoSecret(t *testing.T) {
	run := load(t, writeRun(t), "--out=somewhere", "--local-curve=1,2.5")
	stored, err := json.Marshal(run)
	if err != nil || strings.Contains(string(stored)+run.YAML(), "hunter2") {
		t.Fatalf("%v\n%s\n%s", err, stored, run.YAML())
	}
	text := run.YAML()
	run.Out, run.Master = "", "zk://head:2181/mesos"
	wantEqual(t, load(t, write(t, "again.yaml", text)), run)

	resumed, err := Reload("run.json", stored, flagsOf(t, "--budget=none"))
	run.Budget.Limit = ""
	if wantEqual(t, resumed, run); err != nil {
		t.Error(err)
	}
}

func TestMistakesInARunFile(t *testing.T) {
	for text, want := range map[string]string{
		"\npolcy: x":                      `run.yaml:2: unknown key "polcy"; did you mean "policy"?`,
		"agents:\n  tokenfile: x":         `run.yaml:2: unknown key "agents.tokenfile"; did you mean "agents.token_file"?`,
		"\npolicy: max-mim":               `run.yaml:2: policy: unknown policy "max-mim"; did you mean "max-min"?`,
		"\ncapper: extrma":                `run.yaml:2: capper.name: unknown capper "extrma"; did you mean "extrema"?`,
		"switching:\n  first: best":       `run.yaml:2: switching.first: unknown policy "best"; use one of efficient, `,
		"\nmaster: smi":                   `run.yaml:2: master: "smi" is not a host and port`,
		"\ncluster: c.yaml":               `run.yaml:2: cluster: has no effect without "master: sim"`,
		"```yaml\nseed: 1":                "run.yaml:1: not valid YAML",
		"hi: 5":                           `did you mean "capper.hi"?`,
		"agent: {port: 1}":                `did you mean "agents"?`,
		"watts: learnt":                   `run.yaml:1: watts: unknown value "learnt"; did you mean "learned"?`,
		"capper: {hi: 50%, lo: 60 %}":     "capper.hi: 50% is below capper.lo, 60%",
		"capper: {hi: lots}":              "give watts, or a share of the budget",
		"capper: {lo: 0%}":                "give watts, or a share of the budget",
		"capper:\n  hi: 300W":             "run.yaml:2: capper.hi: 300 W is below capper.lo, 400 W",
		"capper: {max_slowdown: 0.2}":     "write 1.2",
		"agents: {port: 70000}":           "give at most 65535",
		"agents: {interval: 0}":           "give at least 0.01s",
		"agents: x":                       "agents: expected a map",
		"agents: {token_file: nowhere}":   "nowhere: no such file",
		"budget: 12kWh":                   `"12kWh" is not a power`,
		"budget: 0":                       `write "none"`,
		"budget: 1W\nbudget.limit: 2W":    "run.yaml:2: budget.limit is set twice",
		"budget: {groups: [{limit: 1W}]}": "budget.groups: entry 1: where is missing",
		"policy: [a, b]":                  "expected a single value",
		"fail_fast: maybe":                "neither true nor false",
		"nodes: ['n[4-1]']":               "a range must rise",
		"influx: {url: head:8086}":        "is not a URL",
		"- name: a task":                  "expected a map",
	} {
		_, err := Load(write(t, "run.yaml", text), nil)
		wantError(t, err, want)
	}
}

func TestMistakesNameTheFlagOrVariable(t *testing.T) {
	_, err := Load("", flagsOf(t, "--budget=1,200W"))
	wantError(t, err, `--budget: "1,200W" is ambiguous`)
	t.Setenv("RHEOSTAT_AGENTS_PORT", "many")
	_, err = Load("", nil)
	wantError(t, err, `RHEOSTAT_AGENTS_PORT: "many" is not a number`)
}

func TestStoredSettingsMayNameAnotherBuildsPolicy(t *testing.T) {
	if run, err := Reload("run.json", []byte(`{"policy": "coolest"}`), nil); err != nil || run.Policy != "coolest" {
		t.Errorf("got %q, %v", run.Policy, err)
	}
}

func TestAnEmptyFileIsNotTheBuiltInExample(t *testing.T) {
	path := write(t, "run.yaml", "\n# nothing yet\n")
	_, err := Load(path, nil)
	wantError(t, err, "run.yaml: the file has no settings")
}

func TestANoBreakSpaceIsNamed(t *testing.T) {
	_, err := Load(write(t, "run.yaml", "seed: 2\nmaster:\u00a0sim\npolicy: spread\n"), nil)
	if err == nil || !strings.Contains(err.Error(), "run.yaml:2: not valid YAML: this line has a no-break space") {
		t.Errorf("got %v, want the line with the no-break space", err)
	}
}
