package rapl

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"syscall"

	"github.com/rheostat-sched/rheostat/units"
)

// ErrRefused marks a limit that will not change however often it is written: it
// is missing, locked, or not ours to write.
var ErrRefused = errors.New("the power limit cannot be set")

const (
	// limitStep is the usual power unit, in microwatts. The kernel rounds down to it.
	limitStep = 125_000
	// coarsestStep is the largest power unit that the register can express.
	coarsestStep = 1_000_000
	// highestLimit fills the register's 15 bits. The kernel drops any higher bits,
	// so that 5000 W would become 904 W.
	highestLimit = (1<<15 - 1) * limitStep
)

// Limit is the state of a zone's long-term power limit (PL1), exact enough to be
// stored and put back.
type Limit struct {
	Microwatts uint64 `json:"microwatts"`
	Enabled    bool   `json:"enabled"`
}

// LimitOf returns the enabled limit nearest below w that the hardware can hold.
func LimitOf(w units.Watts) Limit {
	microwatts := uint64(min(max(w*1e6, limitStep), highestLimit))
	return Limit{Microwatts: microwatts / limitStep * limitStep, Enabled: true}
}

// Watts returns the limit's figure, whether or not it is enabled.
func (l Limit) Watts() units.Watts { return fromMicrowatts(l.Microwatts) }

// hasLimit reports whether the zone has a long-term limit. AMD's zones have none.
func (z Zone) hasLimit() bool { return z.constraint != "" }

// Limit reads the zone's long-term limit.
func (z Zone) Limit() (Limit, error) {
	if !z.hasLimit() {
		return Limit{}, fmt.Errorf("%s: %w: the processor offers none through powercap", z.Name, ErrRefused)
	}
	microwatts, err := readNumber(z.fsys, z.limitPath())
	if err != nil {
		return Limit{}, fmt.Errorf("%s: %w", z.Name, err)
	}
	enabled, err := readNumber(z.fsys, z.dir+"/enabled")
	if err != nil {
		return Limit{}, fmt.Errorf("%s: %w", z.Name, err)
	}
	return Limit{Microwatts: microwatts, Enabled: enabled != 0}, nil
}

// CheckWritable finds out whether the limit can be set, by writing back the
// figure that it has. Nothing else tells a locked limit from a free one.
func (z Zone) CheckWritable() error {
	limit, err := z.Limit()
	if err != nil {
		return err
	}
	return z.write(z.limitPath(), limit.Microwatts)
}

// SetLimit writes whatever differs from want, and succeeds only if want is then
// read back. The limit outlives the process: save the old one first.
func (z Zone) SetLimit(want Limit) error {
	if have, err := z.Limit(); errors.Is(err, ErrRefused) || (err == nil && have == want) {
		return err
	}
	if err := z.change(z.limitPath(), want.Microwatts); err != nil {
		return err
	}
	// The switch also moves the zone's other limits, so it is left alone if it can be.
	if err := z.change(z.dir+"/enabled", map[bool]uint64{true: 1}[want.Enabled]); err != nil {
		return err
	}
	return z.confirm(want)
}

// change writes an attribute unless it is known to hold the number already. One
// that cannot be read is written, or it would keep a cap from being undone.
func (z Zone) change(path string, number uint64) error {
	if have, err := readNumber(z.fsys, path); err == nil && have == number {
		return nil
	}
	return z.write(path, number)
}

func (z Zone) confirm(want Limit) error {
	have, err := z.Limit()
	switch {
	case err != nil:
		return err
	case have.Microwatts > want.Microwatts || want.Microwatts-have.Microwatts >= coarsestStep:
		return fmt.Errorf("%s: %w: %v was written but %v read back; check for a lock in the BIOS",
			z.Name, ErrRefused, want.Watts(), have.Watts())
	case have.Enabled != want.Enabled:
		return fmt.Errorf("%s: %w: its 'enabled' switch does not stick; check for a lock in the BIOS", z.Name, ErrRefused)
	}
	return nil
}

func (z Zone) limitPath() string { return z.constraint + "power_limit_uw" }

func (z Zone) write(path string, number uint64) error {
	err := z.fsys.Write(path, strconv.FormatUint(number, 10))
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENODEV):
		return fmt.Errorf("%s: %w", z.Name, err)
	case errors.Is(err, syscall.EACCES), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%s: %w: run as root, with sysfs mounted writable (%w)", z.Name, ErrRefused, err)
	}
	// The driver reports a lock as ENODATA or ENOSYS, never as a lack of permission.
	return fmt.Errorf("%s: %w: it is locked; unlock it in the BIOS (%w)", z.Name, ErrRefused, err)
}
