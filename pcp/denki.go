package pcp

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// denkiInstance matches a zone's name, which on a machine of several sockets
// follows the index of its top zone: "1-package-1", "1-dram", "dram_energy".
var denkiInstance = regexp.MustCompile(`^(?:(\d+)-)?(.*?)(?:_energy)?$`)

const useAnother = "use PCP's perfevent agent or the power agent on this node"

// planDenki picks the packages and their DRAM. denki opens as many top zones as
// there are sockets, so each psys or second die among them hides a package.
func planDenki(ctx context.Context, d daemon, source source, all snapshot) (*raplMeter, error) {
	tops := map[string]map[string]string{} // instances by top zone, then by name
	for instance := range all.values {
		if match := denkiInstance.FindStringSubmatch(instance); match != nil {
			if tops[match[1]] == nil {
				tops[match[1]] = map[string]string{}
			}
			tops[match[1]][match[2]] = instance
		}
	}
	if strings.HasSuffix(source.metric, ".msr") && len(tops) > 1 {
		return nil, unmeasurable("is used only on machines of one socket")
	}
	vendors, err := takeSnapshot(ctx, d, "hinv.cpu.vendor")
	if err != nil {
		return nil, err
	}
	// AMD's dies mirror their socket's one counter. Intel's each have their own.
	mirrored := vendors.values["cpu0"].Text == "AuthenticAMD"

	meter, sockets := &raplMeter{}, map[string]bool{}
	for _, top := range slices.Sorted(maps.Keys(tops)) {
		name, instance := packageAmong(tops[top])
		socket, _, isDie := strings.Cut(name, "-die-")
		if name == "" || sockets[socket] || isDie && !mirrored {
			return nil, unmeasurablef("misses a package or a die (it has %s): %s",
				strings.Join(slices.Sorted(maps.Keys(all.values)), ", "), useAnother)
		}
		sockets[socket] = true
		err = meter.add(name, source, all, instance)
		if dram, found := tops[top]["dram"]; found && err == nil {
			err = meter.add(name+"/dram", source, all, dram)
		}
		if err != nil {
			return nil, err
		}
	}
	return meter, nil
}

func packageAmong(instances map[string]string) (zone, instance string) {
	for name, instance := range instances {
		if name == "package" {
			return "package-0", instance
		}
		if strings.HasPrefix(name, "package-") {
			return name, instance
		}
	}
	return "", ""
}
