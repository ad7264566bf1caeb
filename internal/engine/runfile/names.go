package runfile

import (
	"strings"

	"github.com/rheostat-sched/rheostat/configs"
	"github.com/rheostat-sched/rheostat/internal/engine/platforms"
	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/schedulers"
)

// CheckNames refuses a misspelt policy, capper or master while its place is
// still known. Stored settings are spared it, since another build made them.
func CheckNames(r configs.Run) error {
	if err := checkPolicy(r.Policy); err != nil {
		return settings.Invalid("policy", "%w", err)
	}
	if err := schedulers.CheckParams(r.Params); err != nil {
		return settings.Invalid("params", "%w", err)
	}
	if err := checkPolicy(r.Switching.First); err != nil && r.Switching.First != "" {
		return settings.Invalid("switching.first", "%w", err)
	}
	if _, _, err := schedulers.NewCapper(r.Capper.Name, schedulers.CapperOptions(r.Thresholds())); err != nil && r.Capper.Name != "" {
		return settings.Invalid("capper.name", "%w", unknown("capper", r.Capper.Name, schedulers.Cappers()))
	}
	if _, err := platforms.For(strings.ToLower(r.Master)); err != nil {
		return settings.Invalid("master", "%w", err)
	}
	return nil
}

func checkPolicy(name string) error {
	if _, _, err := schedulers.NewPolicy(name); err != nil {
		return unknown("policy", name, schedulers.Policies())
	}
	return nil
}

func unknown(kind, name string, registered []schedulers.Entry) error {
	names := make([]string, len(registered))
	for i, entry := range registered {
		names[i] = entry.Name
	}
	return input.Unknown(kind, name, names)
}
