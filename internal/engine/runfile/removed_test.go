package runfile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestARemovedSettingIsRefusedUnlessItWasStored(t *testing.T) {
	const text = `{"capper": {"lease": "7s", "on_expiry": "hold"}}`
	if run, err := Reload("run.json", []byte(text), nil); err != nil || run.Capper.Lease != 7 {
		t.Errorf("stored settings give %+v, %v", run.Capper, err)
	}
	refused := func(file string, args ...string) {
		t.Helper()
		flags := new(pflag.FlagSet)
		AddFlags(flags)
		if err := flags.Parse(args); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(file, flags); err == nil || !strings.Contains(err.Error(), "remove it: under a budget") {
			t.Errorf("got %v", err)
		}
	}
	file := filepath.Join(t.TempDir(), "run.json")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	refused(file)
	refused("", "--capper-on-expiry", "hold")
	t.Setenv("RHEOSTAT_CAPPER_ON_EXPIRY", "hold")
	refused("")
}
