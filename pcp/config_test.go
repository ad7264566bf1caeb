package pcp

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
)

const sampleConfig = "\ufeff# every node\r\nmem.util.free\r\n\r\n" + `n1:kernel.all.load[1, 5]  # two of them
N1.lab.example : disk.dev.read ["sda","a: b"]
n1:perfevent.hwcounters.rapl__RAPL_ENERGY_PKG.value
n10:denki.rapl.rate[0-package-0]
10.0.0.1:5000:hinv.ncpu
[::1]:5001:hinv.ncpu
10:hinv.ndisk
`

func TestConfig(t *testing.T) {
	config, err := parseConfig([]byte(sampleConfig))
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(config.hosts); got != "[n1 N1.lab.example n10 10.0.0.1 ::1 10]" {
		t.Errorf("hosts are %s", got)
	}
	const everyNode = "{mem.util.free []}"
	for node, want := range map[string]string{
		"n1":             "{true [" + everyNode + " {kernel.all.load [1 5]} {disk.dev.read [sda a: b]}]} ",
		"n1.far.example": "{true [" + everyNode + " {kernel.all.load [1 5]}]} ",
		"n10":            "{true [" + everyNode + "]} ",
		"10.0.0.1":       "{false [" + everyNode + " {hinv.ncpu []}]} 10.0.0.1:5000",
		"::1":            "{false [" + everyNode + " {hinv.ncpu []}]} [::1]:5001",
		"n2":             "{false [" + everyNode + "]} ",
	} {
		if options, address := config.For(node); fmt.Sprint(options, " ", address) != want {
			t.Errorf("%s gets %v at %q, want %s", node, options, address, want)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                     "no metrics are listed",
		"a:hinv.ncpu\na:kernel.all.load[": `2: "kernel.all.load[" is not a PCP metric`,
		"a:hinv.ncpu 0.5":                 "is not a PCP metric",
		"a:":                              "is not a PCP metric",
		"a:70000:hinv.ncpu":               "70000 is not a port",
		"a:hinv.ncpu\n...":                "Elektron's template",
		strings.Repeat("a", 70_000):       "longer than 64 KiB",
		strings.Repeat("a:b\n", 3<<20):    "8 MiB",
	} {
		path := filepath.Join(t.TempDir(), "config")
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadConfig(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("%.30q gave %v, want the file and %q", text, err, want)
		}
	}
}

func TestElektronsConfigs(t *testing.T) {
	config, err := ReadConfig(testenv.Shared(t, "data/elektron/pcp-config-stratos-2016.txt"))
	if options, _ := config.For("stratos-008"); err != nil || len(config.hosts) != 8 || !options.Power || len(options.Metrics) != 6 {
		t.Errorf("read %v with %+v, %v", config.hosts, options, err)
	}
	_, err = ReadConfig(testenv.Shared(t, "data/elektron/pcp-config-template.txt"))
	if err == nil || !strings.Contains(err.Error(), "put a node's name in place of each <hostname>") {
		t.Errorf("the template gave %v", err)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(sampleConfig))
	f.Fuzz(func(t *testing.T, text []byte) {
		config, _ := parseConfig(text)
		for _, host := range config.hosts {
			if options, _ := config.For(host); !options.Power && len(options.Metrics) == 0 {
				t.Errorf("%s is named and has no metrics", host)
			}
		}
	})
}

func TestHostsThatAreNoNodesAreNamed(t *testing.T) {
	path := filepath.Join(testenv.DirWith(t, map[string]string{"config": "a:kernel.all.load\nb:kernel.all.load\nmem.util.used\n"}), "config")
	config, err := ReadConfig(path)
	if got := config.Unmatched([]string{"A.example.org", "c"}); err != nil || !slices.Equal(got, []string{"b"}) {
		t.Errorf("got %q, %v", got, err)
	}
}
