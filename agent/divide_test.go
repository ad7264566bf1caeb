package agent

import (
	"math/rand/v2"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
)

func TestALightPackageLendsItsWatts(t *testing.T) {
	h := hardware{layout: layout{parts: []cappable{{name: "busy", rated: 105, found: 105}, {name: "light", rated: 105, found: 105}}}}
	for _, c := range []struct{ cap, busy, light units.Watts }{{160, 105, 45}, {120, 78.5, 31.5}, {70, 30, 30}} {
		limits, _ := h.divide(CapRequest{Watts: c.cap}, 10, map[string]units.Watts{"light": 20})
		if limits["busy"].Watts() != c.busy || limits["light"].Watts() != c.light {
			t.Errorf("%+v gives %v", c, limits)
		}
	}
}

func TestLimitsUseUpTheCapAndStayInRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	watts := func(most int) units.Watts { return units.Watts(8 + random.IntN(most)) }
	for range 2000 {
		h, draws := hardware{}, map[string]units.Watts{}
		for _, name := range []string{"a", "b", "c", "d"}[:1+random.IntN(4)] {
			h.parts = append(h.parts, cappable{name: name, rated: watts(300), found: watts(300) * units.Watts(random.IntN(2))})
			if random.IntN(2) == 0 {
				draws[name] = watts(200)
			}
		}
		request := CapRequest{Watts: watts(1500)}
		limits, total := h.divide(request, 5, draws)
		want := min(max(request.Watts, 5+h.sum(cappable.nominal)*floorShare), 5+h.sum(cappable.ceiling))
		if total > want+roundoff || total < want-0.5 {
			t.Fatalf("%+v under %v gives %v, in all %v", h.parts, request.Watts, limits, total)
		}
		for _, p := range h.parts {
			if limits[p.name].Watts() > p.ceiling() {
				t.Fatalf("%+v is given %v", p, limits[p.name])
			}
		}
	}
}

func TestBoardsStayWithinTheirRangeAndTheCap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		h, draws := hardware{layout: layout{parts: []cappable{{name: "package", rated: 105, found: 105}}}}, map[string]units.Watts{}
		for _, name := range []string{"a", "b", "c", "d"}[:1+random.IntN(4)] {
			least := units.Watts(random.IntN(3) * 94)
			h.parts = append(h.parts, cappable{limiter: boardLimiter{}, name: name, rated: 300, least: least, found: max(least, 50) + units.Watts(random.IntN(1000))/4})
			if random.IntN(2) == 0 {
				draws[name] = units.Watts(random.IntN(300))
			}
		}
		request := CapRequest{Watts: units.Watts(1 + random.IntN(1500))}
		limits, total := h.divide(request, 5, draws)
		want := min(max(request.Watts, 5+h.sum(cappable.floor)), 5+h.sum(cappable.ceiling))
		if total > want+0.001 || total < want-4*boardStep-0.125 {
			t.Fatalf("%+v under %v gives %v, in all %v", h.parts, request.Watts, limits, total)
		}
		for _, p := range h.parts {
			if watts := limits[p.name].Watts(); watts > p.found || watts < p.least {
				t.Fatalf("%+v is given %v", p, watts)
			}
		}
	}
}
