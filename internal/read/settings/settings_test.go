package settings

import (
	"reflect"
	"testing"

	"github.com/spf13/pflag"

	"github.com/rheostat-sched/rheostat/units"
)

// The run file's tests, in package configs, cover the rest.

type common struct {
	Debug bool `key:"debug"`
}

type daemon struct {
	common
	Listen string                 `key:"listen" default:":1"`
	Idle   *units.Watts           `key:"idle"`
	Zones  map[string]units.Watts `key:"zones"`
	Ports  []int                  `key:"ports" default:"1,2" max:"9"`
	Hidden string
}

func TestAnyTaggedStructCanBeLoaded(t *testing.T) {
	flags := new(pflag.FlagSet)
	AddFlags[daemon](flags)
	if err := flags.Parse([]string{"--debug", "--zones=A=1kW", "--zones=a=2"}); err != nil {
		t.Fatal(err)
	}
	t.Setenv("RHEOSTAT_IDLE", "0")
	got, err := Load[daemon]("", flags)
	want := daemon{common{true}, ":1", new(units.Watts(0)), map[string]units.Watts{"A": 1000, "a": 2}, []int{1, 2}, ""}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestChangeLeavesItsBaseAlone(t *testing.T) {
	base := Defaults[daemon]()
	file, err := ParseFile("f.yaml", []byte("ports: [3]"))
	if err != nil {
		t.Fatal(err)
	}
	changed, err := Change(base, file)
	if !reflect.DeepEqual(base.Ports, []int{1, 2}) || !reflect.DeepEqual(Changed(changed), Document{"ports": []any{3}}) {
		t.Errorf("base %+v, changed %+v, %v", base, changed, err)
	}
}
