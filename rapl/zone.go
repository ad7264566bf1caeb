package rapl

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rheostat-sched/rheostat/units"
)

const (
	classDir  = "class/powercap"
	rangeFile = "max_energy_range_uj"
)

// The reasons why a machine's power cannot be read. Each has another remedy.
var (
	ErrAbsent = errors.New("this machine has no RAPL zones: on bare metal, try 'modprobe intel_rapl_msr'; " +
		"virtual machines have none")
	ErrHidden = errors.New("the RAPL zones are listed but hidden, as in a container: mount the host's /sys " +
		"there (-v /sys:/host/sys) and use that as the sysfs directory")
	ErrUnreadable = errors.New("the RAPL counters cannot be read")
)

// withRemedy adds to the error of reading an energy file what mends it, where that is known.
func withRemedy(err error) error {
	denied, ok := errors.AsType[*fs.PathError](err)
	if !ok || !errors.Is(err, fs.ErrPermission) {
		return err
	}
	remedy := "run as root, or"
	if os.Geteuid() == 0 {
		remedy = "root is refused too, as in a rootless container, so on the host"
	}
	zones := filepath.Dir(filepath.Dir(denied.Path)) + "/intel-rapl:*/"
	return fmt.Errorf("%w; %s grant access until the next boot with 'sudo chmod a+r %senergy_uj %s'", err, remedy, zones, zones+rangeFile)
}

// Kind is the part of a machine that a zone measures.
type Kind string

// The kinds of zone. Core and Uncore lie inside their package, and Psys covers
// the packages and more, so none of those three is part of the total.
const (
	Package Kind = "package"
	DRAM    Kind = "dram"
	Core    Kind = "core"
	Uncore  Kind = "uncore"
	Psys    Kind = "psys"
)

// Counted reports whether zones of this kind are part of the node's total.
func (k Kind) Counted() bool { return k == Package || k == DRAM }

// Zone is one energy counter, with its power limit if it has one.
type Zone struct {
	// Name is like "package-0" or "package-0/dram". Unlike the index in a zone's
	// path, it stays the same when the driver is reloaded.
	Name string
	Kind Kind
	// Rated is the most that the zone is designed to sustain, which for a package
	// is its TDP, or 0 if that is not known. The kernel does not enforce it.
	Rated units.Watts

	fsys FS
	dir  string
	// maxRange is the count of microjoules after which the counter wraps, or 0. rangeDenied is
	// set if that is for want of permission.
	maxRange    uint64
	rangeDenied error
	// constraint starts the paths of the long-term limit's files, if there is one.
	constraint string
}

var (
	// zoneEntry leaves out intel-rapl-mmio, which shows the same packages again.
	zoneEntry = regexp.MustCompile(`^(intel-rapl:[0-9a-f]+)(:[0-9a-f]+)?$`)
	zoneName  = regexp.MustCompile(`^(?:(package)-\d+(?:-die-\d+)?(?:/(dram|core|uncore))?|(psys)(?:-\d+)?)$`)
)

// Zones returns a machine's zones in order of name, each physical counter once.
// It needs no privilege. Its error is [ErrAbsent], [ErrHidden] or [ErrUnreadable].
func Zones(fsys FS) ([]Zone, error) {
	entries, err := fsys.List(classDir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrAbsent
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	var zones []Zone
	names := map[string]string{}
	for _, entry := range entries {
		parts := zoneEntry.FindStringSubmatch(entry)
		if parts == nil {
			continue
		}
		dir := classDir + "/" + entry
		name, err := fsys.Read(dir + "/name")
		if errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w (%w)", ErrHidden, err)
		} else if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		if parent := parts[1]; parent != entry {
			name = names[parent] + "/" + name
		}
		names[entry] = name
		if kind := kindOf(name); kind != "" {
			zones = append(zones, describe(fsys, dir, name, kind))
		}
	}
	if !slices.ContainsFunc(zones, func(z Zone) bool { return z.Kind == Package }) {
		return nil, ErrAbsent
	}
	slices.SortStableFunc(zones, func(a, b Zone) int { return strings.Compare(a.Name, b.Name) })
	return withoutMirrors(zones), nil
}

func kindOf(name string) Kind {
	parts := zoneName.FindStringSubmatch(name)
	switch {
	case parts == nil:
		return ""
	case parts[2] != "":
		return Kind(parts[2])
	}
	return Kind(parts[1] + parts[3])
}

func describe(fsys FS, dir, name string, kind Kind) Zone {
	zone := Zone{Name: name, Kind: kind, fsys: fsys, dir: dir}
	var err error
	if zone.maxRange, err = readNumber(fsys, dir+"/"+rangeFile); errors.Is(err, fs.ErrPermission) {
		zone.rangeDenied = withRemedy(err)
	}
	const mostConstraints = 4
	for i := range mostConstraints {
		constraint := fmt.Sprintf("%s/constraint_%d_", dir, i)
		if name, _ := fsys.Read(constraint + "name"); name == "long_term" {
			zone.constraint = constraint
			zone.Rated = fromMicrowatts(readOptional(fsys, constraint+"max_power_uw"))
			break
		}
	}
	return zone
}

// withoutMirrors keeps one die of each AMD socket, since some kernels show the
// socket's one counter once for each die. Intel's dies are separate meters, and
// are told apart by having limits.
func withoutMirrors(zones []Zone) []Zone {
	sockets, mirrors := map[string]bool{}, map[string]bool{}
	return slices.DeleteFunc(zones, func(z Zone) bool {
		if socket, _, isDie := strings.Cut(z.Name, "-die-"); isDie && z.Kind == Package && !z.hasLimit() {
			mirrors[z.Name], sockets[socket] = sockets[socket], true
		}
		top, _, _ := strings.Cut(z.Name, "/")
		return mirrors[top]
	})
}
