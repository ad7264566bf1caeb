package device

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rheostat-sched/rheostat/internal/testkit/fakesys"
	"github.com/rheostat-sched/rheostat/units"
)

// steady draws constant power. It takes its counter at the start of a read and
// stamps it at the end, as pmcd does.
type steady struct {
	Domain
	watts units.Watts
	// delay gives the length of each read, and whether it fails.
	delay       func() (time.Duration, error)
	read, stamp time.Time
}

func newSteady(name, within string, watts units.Watts, delays ...time.Duration) *steady {
	return &steady{Domain{Name: name, Within: within}, watts, func() (d time.Duration, _ error) {
		if len(delays) > 0 {
			d, delays = delays[0], delays[1:]
		}
		return d, nil
	}, time.Now(), time.Now()}
}

func (s *steady) Read(context.Context) ([]Energy, error) {
	now := time.Now()
	delay, err := s.delay()
	if time.Sleep(delay); err != nil {
		return nil, err
	}
	joules := s.watts.Over(units.SecondsOf(now.Sub(s.read)))
	s.read, s.stamp = now, time.Now()
	return []Energy{{s.Domain, joules}}, nil
}

func (s *steady) LastRead() (time.Time, time.Duration) { return s.stamp, s.stamp.Sub(s.read) }
func (s *steady) Close() error                         { return nil }

// readEachSecond returns the intervals that end in some reads, which must be contiguous.
func readEachSecond(t *testing.T, reads int, d Device) (readings []Reading) {
	set := &Set{processors: newReader("test", d), stop: func() {}}
	defer set.Close()
	for range reads {
		time.Sleep(time.Second)
		if r, ended := set.Read(t.Context()); ended {
			if n := len(readings); r.Length() <= 0 || n > 0 && r.Start != readings[n-1].End {
				t.Fatalf("%+v follows %+v", r, readings)
			}
			readings = append(readings, r)
		}
	}
	return readings
}

func watts(r Reading) float64 { return float64(r.Total().Per(r.Length())) }

func TestSlowAndFailedReadsGiveTheTrueWattsOrAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		random, d := rand.New(rand.NewPCG(1, 2)), newSteady("package-0", WholeNode, 80)
		d.delay = func() (time.Duration, error) {
			switch random.IntN(20) {
			case 0:
				return 0, errors.New("refused")
			case 1, 2, 3:
				return time.Duration(random.IntN(4000)) * time.Millisecond, nil
			}
			return 0, nil
		}
		measured := 0
		for _, r := range readEachSecond(t, 2000, d) {
			if r.Gap != nil {
				continue
			}
			if measured++; math.Abs(watts(r)-80) > 80*timingTolerance {
				t.Errorf("%v reads %.1f W", r.Length(), watts(r))
			}
		}
		if measured < 1000 {
			t.Errorf("only %d intervals were measured", measured)
		}
		time.Sleep(time.Minute)
	})
}

func TestASlowReadIsMergedWithTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := readEachSecond(t, 4, newSteady("package-0", WholeNode, 80, 0, 2*time.Second))
		if len(got) != 3 || got[1].Length() != 4 || got[1].Total() != 320 {
			t.Errorf("got %+v, want the second interval to hold 320 J in 4 s", got)
		}
	})
}

func TestADeviceThatIsAlwaysSlowIsNotMerged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newSteady("package-0", WholeNode, 80)
		d.read, d.delay = d.read.Add(-time.Second), func() (time.Duration, error) { return time.Second, nil }
		if got := readEachSecond(t, 5, d); len(got) != 5 || watts(got[0]) != 80 || watts(got[4]) != 80 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestEveryLayoutsDomainsAddUpToItsPower(t *testing.T) {
	for _, tree := range []string{fakesys.Xeon, fakesys.SapphireRapids, fakesys.Epyc, fakesys.Laptop, fakesys.Haswell, fakesys.CascadeLake} {
		synctest.Test(t, func(t *testing.T) {
			machine := fakesys.New(t, tree)
			set, err := Open(t.Context(), Config{Sysfs: machine})
			if err != nil {
				t.Fatal(err)
			}
			time.Sleep(time.Second)
			if r, _ := set.Read(t.Context()); !(math.Abs(watts(r)-float64(machine.Watts())) < 0.001) {
				t.Errorf("%s draws %v and reads %+v", tree, machine.Watts(), r)
			}
		})
	}
}
