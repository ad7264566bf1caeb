package gpu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// amd is the boards of the amdgpu driver. See the kernel's gpu/amdgpu/thermal.html.
type amd struct{ fsys rapl.FS }

// card has the paths of a board's PCI device and of its sensors.
type card struct{ id, address, device, hwmon string }

func findAMD(fsys rapl.FS) (amd, bool) {
	d := amd{fsys}
	return d, len(d.cards()) > 0
}

var cardName = regexp.MustCompile(`^card\d+$`)

// cards looks afresh, since a reload of the driver renumbers them. It puts them in the
// order of the PCI bus, which is HIP's.
func (d amd) cards() (cards []card) {
	names, _ := d.fsys.List("class/drm")
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !cardName.MatchString(name) }) {
		c := card{address: fmt.Sprintf("%7s", name), device: "class/drm/" + name + "/device/"}
		sensors, _ := d.fsys.List(c.device + "hwmon")
		if len(sensors) == 0 {
			continue
		}
		c.hwmon = c.device + "hwmon/" + sensors[0] + "/"
		if cmp.Or(d.text(c.hwmon+"name"), "amdgpu") != "amdgpu" {
			continue
		}
		c.id = name
		if root, onDisk := d.fsys.(rapl.Dir); onDisk {
			if device, _ := filepath.EvalSymlinks(filepath.Join(string(root), c.device)); filepath.Base(device) != "device" {
				c.address = filepath.Base(device)
				c.id = c.address
			}
		}
		cards = append(cards, c)
	}
	slices.SortFunc(cards, func(a, b card) int { return cmp.Compare(a.address, b.address) })
	return cards
}

func (d amd) text(path string) string {
	text, _ := d.fsys.Read(path)
	return text
}

func (d amd) watts(path string) units.Watts {
	microwatts, _ := strconv.ParseUint(d.text(path), 10, 64)
	return units.Watts(microwatts) / 1e6
}

// describe reads what does not change. The ID is the PCI address, which holds for as
// long as a limit does, and which every board has.
func (d amd) describe(c card, index int) Board {
	files, _ := d.fsys.List(c.hwmon)
	has := func(name string) bool { return slices.Contains(files, "power1_"+name) }
	return Board{
		Name: "amdgpu-" + strconv.Itoa(index), ID: "amdgpu-" + c.id, Vendor: "amd", Index: index,
		// Only an APU has a north bridge, a slow and a fast limit, or both sensors and no limit.
		Integrated: d.text(c.hwmon+"in1_label") == "vddnb" || d.text(c.hwmon+"power1_label") == "slowPPT" || has("average") && has("input") && !has("cap"),
	}
}

func (d amd) read(c card, b *Board) {
	// A sleeping board is switched off, and a read would fail or wake it.
	if d.text(c.device+"power/runtime_status") == "suspended" {
		b.watts, b.unread, b.Limit = 0, nil, 0
		return
	}
	if b.Max == 0 {
		b.Min, b.Max, b.Default = d.watts(c.hwmon+"power1_cap_min"), d.watts(c.hwmon+"power1_cap_max"), d.watts(c.hwmon+"power1_cap_default")
	}
	if b.watts = d.watts(c.hwmon + "power1_average"); b.watts == 0 {
		b.watts = d.watts(c.hwmon + "power1_input")
	}
	if b.Limit, b.unread = d.watts(c.hwmon+"power1_cap"), nil; b.watts == 0 {
		b.unread = errNoSensor
	}
}

func (d amd) list(_ context.Context, report func(Board)) error {
	for i, c := range d.cards() {
		b := d.describe(c, i)
		d.read(c, &b)
		report(b)
	}
	return nil
}

// watch ends when a board's sensors have gone, so that they are looked for again.
func (d amd) watch(ctx context.Context, period time.Duration, report func(Board)) error {
	cards := d.cards()
	boards := make([]Board, len(cards))
	for i, c := range cards {
		boards[i] = d.describe(c, i)
	}
	for len(cards) > 0 && wait.For(ctx, period) {
		for i, c := range cards {
			d.read(c, &boards[i])
			if report(boards[i]); boards[i].unread == nil {
				continue
			}
			if _, err := d.fsys.List(c.hwmon); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

func (d amd) setLimit(_ context.Context, b Board, watts units.Watts) error {
	cards := d.cards()
	at := slices.IndexFunc(cards, func(c card) bool { return "amdgpu-"+c.id == b.ID })
	if at < 0 {
		return ErrUnavailable
	}
	err := d.fsys.Write(cards[at].hwmon+"power1_cap", strconv.FormatFloat(float64(watts)*1e6, 'f', 0, 64))
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		return fmt.Errorf("%w: run as root, with sysfs mounted writable (%w)", rapl.ErrRefused, err)
	}
	return err
}
