package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// dramShare of a package's nominal power is allowed for its DRAM until that is measured.
	dramShare = 0.15
	// highestLimit is above any package's rating. A higher limit stands for "none".
	highestLimit units.Watts = 1000
	// turboFactor times its rating is more than a package sustains with no limit.
	turboFactor = 3
)

// limiter is one power limit in the hardware. [rapl.Zone] has the contract.
type limiter interface {
	Limit() (rapl.Limit, error)
	SetLimit(rapl.Limit) error
	CheckWritable() error
}

// cappable is a part of the node that has a limit of its own: a package or a die.
type cappable struct {
	limiter
	name string
	// rated is its TDP, and found the limit that it had before any cap. Either may be 0.
	rated, found units.Watts
}

// nominal is what the part is built and allowed to sustain.
func (c cappable) nominal() units.Watts { return min(cmp.Or(c.rated, c.found), c.maximum()) }

// maximum is what the part is expected to draw at most.
func (c cappable) maximum() units.Watts { return cmp.Or(c.found, c.rated) }

// ceiling is the highest limit that the part is given, and one that slows nothing.
func (c cappable) ceiling() units.Watts {
	return cmp.Or(c.found, min(turboFactor*c.rated, highestLimit))
}

// hardware is the parts that a cap is divided over.
type hardware struct {
	fsys  rapl.FS
	parts []cappable
	// dramRated is the most that all the DRAM draws, and dramGuess what it may draw
	// before it has been measured.
	dramRated, dramGuess units.Watts
}

// scan finds the parts. originals has the limits of those that are capped now.
func (h *hardware) scan(originals map[string]rapl.Limit) error {
	zones, err := rapl.Zones(h.fsys)
	if err != nil {
		return err
	}
	next := hardware{fsys: h.fsys}
	for _, zone := range zones {
		switch {
		case zone.Kind == rapl.Package:
			original, capped := originals[zone.Name]
			if !capped {
				original, _ = zone.Limit()
			}
			part := cappable{limiter: zone, name: zone.Name, rated: zone.Rated}
			if original.Watts() <= highestLimit && (original.Enabled || zone.Rated == 0) {
				part.found = original.Watts()
			}
			next.parts = append(next.parts, part)
		case zone.Kind == rapl.DRAM && len(next.parts) > 0:
			guess := next.parts[len(next.parts)-1].nominal() * dramShare
			next.dramGuess += guess
			next.dramRated += cmp.Or(zone.Rated, guess)
		}
	}
	*h = next
	return nil
}

// sum adds up a figure of the parts, or returns 0 if one is not known.
func (h *hardware) sum(figure func(cappable) units.Watts) (sum units.Watts) {
	for _, p := range h.parts {
		if figure(p) == 0 {
			return 0
		}
		sum += figure(p)
	}
	return sum
}

// check says why the node cannot be capped, short of trying to write.
func (h *hardware) check() error {
	for _, p := range h.parts {
		if _, err := p.Limit(); err != nil {
			return err
		}
		if p.ceiling() == 0 {
			return fmt.Errorf("%s: %w: its maximum power is not known", p.name, rapl.ErrRefused)
		}
	}
	return nil
}

func (h *hardware) checkWritable() error {
	for _, p := range h.parts {
		if err := p.CheckWritable(); err != nil {
			return err
		}
	}
	return nil
}

// write sets every limit that it can, whatever becomes of the others. It lowers
// before it raises, going by the limits that were in force.
func (h *hardware) write(limits, before map[string]rapl.Limit) error {
	rise := func(name string) units.Watts { return limits[name].Watts() - before[name].Watts() }
	var errs []error
	for _, name := range slices.SortedFunc(maps.Keys(limits), func(a, b string) int { return cmp.Compare(rise(a), rise(b)) }) {
		if at := slices.IndexFunc(h.parts, func(p cappable) bool { return p.name == name }); at >= 0 {
			errs = append(errs, h.parts[at].SetLimit(limits[name]))
		} else {
			errs = append(errs, fmt.Errorf("the zone %s: %w", name, fs.ErrNotExist))
		}
	}
	return errors.Join(errs...)
}
