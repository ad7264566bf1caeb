package agent

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

const (
	// floorShare of its maximum is the lowest limit that a package is ever given.
	floorShare = 0.1
	// honouredShare of its maximum is about what a busy package draws at its lowest
	// frequency. It may not meet a limit below that.
	honouredShare = 0.3
	// dramShare of a package's maximum is allowed for its DRAM until that is measured.
	dramShare = 0.15
	// highestBelievable is above any package's rating. A higher limit stands for "none".
	highestBelievable units.Watts = 1000
)

// hardware is the zones that a cap is divided over.
type hardware struct {
	fsys     rapl.FS
	packages []socket
	// dramRated is the most that all the DRAM draws, and dramGuess what it may draw
	// before it has been measured.
	dramRated, dramGuess units.Watts
}

// socket is a package or die. Its ceiling is the highest limit that it is given,
// which is never above its original one, or 0 if that is not known.
type socket struct {
	rapl.Zone
	ceiling units.Watts
}

// scan finds the zones. originals has the limits of those that are capped now.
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
			next.packages = append(next.packages, socket{zone, ceilingOf(zone, original)})
		case zone.Kind == rapl.DRAM && len(next.packages) > 0:
			guess := next.packages[len(next.packages)-1].ceiling * dramShare
			next.dramGuess += guess
			next.dramRated += cmp.Or(zone.Rated, guess)
		}
	}
	*h = next
	return nil
}

func ceilingOf(zone rapl.Zone, original rapl.Limit) units.Watts {
	limit := original.Watts()
	if limit == 0 || limit > highestBelievable || (!original.Enabled && zone.Rated > 0) {
		return zone.Rated
	}
	return min(limit, cmp.Or(zone.Rated, limit))
}

// ceiling returns the sum of the packages' ceilings, or 0 if one is not known.
func (h *hardware) ceiling() (sum units.Watts) {
	for _, p := range h.packages {
		if p.ceiling == 0 {
			return 0
		}
		sum += p.ceiling
	}
	return sum
}

// check says why the node cannot be capped, short of trying to write.
func (h *hardware) check() error {
	for _, p := range h.packages {
		if _, err := p.Limit(); err != nil {
			return err
		}
		if p.ceiling == 0 {
			return fmt.Errorf("%s: %w: its maximum power is not known", p.Name, rapl.ErrRefused)
		}
	}
	return nil
}

func (h *hardware) checkWritable() error {
	for _, p := range h.packages {
		if err := p.CheckWritable(); err != nil {
			return err
		}
	}
	return nil
}

// divide returns each package's limit under a cap, leaving reserve for the DRAM,
// which no limit holds down. total is what the node is then held to.
func (h *hardware) divide(request CapRequest, reserve units.Watts) (limits map[string]rapl.Limit, total units.Watts) {
	limits = make(map[string]rapl.Limit, len(h.packages))
	total, all := reserve, h.ceiling()
	for _, p := range h.packages {
		share := (request.Watts - reserve) * p.ceiling / all
		if request.Percent > 0 {
			share = cmp.Or(p.Rated, p.ceiling) * units.Watts(request.Percent) / 100
		}
		limits[p.Name] = rapl.LimitOf(min(max(share, p.ceiling*floorShare), p.ceiling))
		total += limits[p.Name].Watts()
	}
	if asked := min(request.Watts, all+h.dramRated); total <= request.Watts+1e-6 {
		return limits, min(max(total, asked), request.Watts)
	}
	return limits, tenths(total)
}

// write sets every package's limit that it can, whatever becomes of the others.
func (h *hardware) write(limits map[string]rapl.Limit) error {
	var errs []error
	for name, limit := range limits {
		at := slices.IndexFunc(h.packages, func(p socket) bool { return p.Name == name })
		if at < 0 {
			errs = append(errs, fmt.Errorf("the zone %s: %w", name, fs.ErrNotExist))
			continue
		}
		errs = append(errs, h.packages[at].SetLimit(limit))
	}
	return errors.Join(errs...)
}
