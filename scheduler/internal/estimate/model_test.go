package estimate

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

var host = Host{Class: "A", PerCore: 10, Speed: 1}

func near[T ~float32 | ~float64](t *testing.T, what string, got, want, within T) {
	t.Helper()
	if !(math.Abs(float64(got-want)) <= float64(within)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func row(m *Model, name string, cpu float64) *Row {
	return m.Row(&workload.Task{Name: name, CPU: cpu, Inst: 1})
}

// finish has the model see a whole run of a row alone on a node. If held, a cap left it just its watts.
func finish(m *Model, r *Row, watts units.Watts, took units.Seconds, held bool) {
	trace := r.Trace(host)
	m.Observe([]*Trace{&trace}, watts, 0, 0, took, held)
	m.Prove(&trace, took)
	m.Timed(&trace, took, 0)
	m.Responded(&trace, 0, took)
}

func TestWhatAGuessRestsOn(t *testing.T) {
	other, boards := Host{Class: "B", PerCore: 20, Speed: 2}, Host{Class: "C", PerCore: 20, Speed: 1, Scope: "gpu"}
	for why, c := range map[string]struct {
		runs  int
		held  bool
		on    Host
		basis Basis
		watts units.Watts
		time  units.Seconds
	}{
		"nothing":                   {0, false, host, Unknown, 0, 0},
		"a job of half the size":    {1, false, host, OtherJobs, 60, 100},
		"many that agree":           {settledJobs, false, host, Settled, 60, 100},
		"a capped job, as a bound":  {1, true, host, Unknown, 60, 100},
		"another class, scaled":     {1, false, other, OtherClass, 120, 50},
		"no watts of another scope": {1, false, boards, Unknown, 0, 100},
	} {
		var m Model
		for range c.runs {
			finish(&m, row(&m, "a", 4), 30, 100, c.held)
		}
		r := row(&m, "a", 8)
		if g := r.Guess(c.on); g.Basis != c.basis || g.Mean != c.watts || r.Name.RunTime(c.on) != c.time {
			t.Errorf("%s: got %+v for %v, want %+v", why, g, r.Name.RunTime(c.on), c)
		}
	}
}

func TestAFreeRunReplacesTheTimesOfCappedOnes(t *testing.T) {
	var m Model
	r := row(&m, "a", 1)
	for _, run := range []struct {
		took, want units.Seconds
		held       bool
	}{{200, 200, true}, {100, 100, false}, {300, 100, true}, {120, 110, false}} {
		finish(&m, r, 10, run.took, run.held)
		near(t, "the run time", r.Name.RunTime(host), run.want, 0)
	}
}

func TestNamesThatShareNodesAreToldApart(t *testing.T) {
	var m Model
	random, perCore := rand.New(rand.NewPCG(1, 1)), []units.Watts{3, 8, 14}
	var traces []*Trace
	for range 60 {
		var watts, shared units.Watts
		traces = nil
		for i, w := range perCore {
			cpu := 1 + random.IntN(6)
			trace := row(&m, strconv.Itoa(i), float64(cpu)).Trace(host)
			traces, watts = append(traces, &trace), watts+w*units.Watts(cpu)
		}
		m.Observe(traces, watts, 0, 0, 1, false)
		for _, trace := range traces {
			shared += trace.Level
		}
		near(t, "the sum of the shares", shared, watts, 1e-9)
	}
	for i, want := range perCore {
		near(t, "a core's watts", traces[i].Level/traces[i].Cores(), want, 0.1)
	}
}

func TestAShortTaskIsLearnedFromItsEnergyOnce(t *testing.T) {
	var m Model
	r := row(&m, "a", 2)
	trace := r.Trace(host)
	m.Await(Attempt{1, 1}, &trace, 0.5)
	m.Spent(Attempt{1, 1}, 8)
	m.Spent(Attempt{1, 1}, 800)
	near(t, "its draw", r.Guess(host).Mean, 16, 0)
}

func TestWhatATaskIsCharged(t *testing.T) {
	for why, c := range map[string]struct {
		options                 Options
		declared, drew, charged units.Watts
	}{
		"its cores' share at first":  {Options{}, 0, 0, 40},
		"what it drew":               {Options{}, 0, 20, 20},
		"its share, if that is near": {Options{}, 0, 45, 40},
		"no more than the node has":  {Options{}, 0, 200, 160},
		"what it declares":           {Options{}, 70, 20, 70},
		"unless learning comes 1st":  {Options{PreferLearned: true}, 70, 20, 20},
		"nothing":                    {Options{IgnoreWatts: true}, 70, 20, 0},
	} {
		m := Model{Options: c.options}
		r := m.Row(&workload.Task{Name: "a", CPU: 4, Inst: 1, Watts: c.declared})
		if c.drew > 0 {
			finish(&m, r, c.drew, 100, false)
		}
		f := m.Figure(r, &Kind{Host: host, Span: 160})
		if f.Charge != units.ToMilli(c.charged) || f.Least > f.Top || f.Top > f.Reserve || f.Reserve > 160 {
			t.Errorf("%s: got %+v, want a charge of %v", why, f, c.charged)
		}
	}
}

func TestProfilesSurviveTheirFile(t *testing.T) {
	var m, loaded Model
	for _, watts := range []units.Watts{40, 32, 24} {
		finish(&m, row(&m, "a", 4), watts, units.Seconds(168-watts), watts < 40)
	}
	finish(&m, row(&m, "b", 1), 7, 8, false)
	text, err := json.Marshal(m.Profiles())
	var read []Profile
	if err != nil || json.Unmarshal(text, &read) != nil || slices.ContainsFunc(read, func(p Profile) bool { return !p.Valid() }) {
		t.Fatalf("%s cannot be read back (%v)", text, err)
	}
	loaded.Load(read)
	was, is := row(&m, "a", 2), row(&loaded, "a", 2)
	if !reflect.DeepEqual(loaded.Profiles(), m.Profiles()) || is.Guess(host) != was.Guess(host) {
		t.Errorf("got %+v, want %s", loaded.Profiles(), text)
	}
	if c := is.Name.Curve("A"); len(c.Points) != 3 || !reflect.DeepEqual(c, was.Name.Curve("A")) {
		t.Errorf("the curve is %+v, want %+v", c, was.Name.Curve("A"))
	}
}

func TestUnusableProfilesAreRefused(t *testing.T) {
	const point = `{"allowed_per_core": %d, "watts_per_core": 1, "run_s": 1, "runs": 1}`
	for _, fields := range []string{
		`"speed": 0`, `"run_s": -1`, `"jobs": [{"observed_s": 0}]`, `"jobs": [{"observed_s": 1, "watts_per_core": -1}]`,
		`"response": {"free": {"runs": 1}}`, `"response": {"capped": [{}]}`,
		fmt.Sprintf(`"response": {"capped": [`+point+`,`+point+`]}`, 2, 1),
		`"response": {"resets": -3}`,
	} {
		p := Profile{Speed: 1}
		if err := json.Unmarshal([]byte("{"+fields+"}"), &p); err != nil || p.Valid() {
			t.Errorf("%s is taken (%v)", fields, err)
		}
	}
}

func TestOnlyNamesOutOfUseAreForgotten(t *testing.T) {
	var m Model
	row(&m, "held", 1).Hold()
	for i := range 2*maxNames + 1 {
		m.name(strconv.Itoa(i))
	}
	if m.names["held"] == nil || m.names["0"] != nil || m.names[strconv.Itoa(maxNames)] == nil {
		t.Errorf("the wrong %d names are left", len(m.names))
	}
}

func TestFollowersAreRefreshedOnceAndOnCredit(t *testing.T) {
	var fs Followers[int]
	var places [4]Follower[int]
	names := [2]Name{}
	for i := range places {
		fs.Add(&places[i], i, &names[i/3])
	}
	fs.Remove(&places[0])
	fs.Outdate(&names[0])
	fs.Outdate(&names[0])
	for _, want := range [][]int{nil, {2, 1}, nil} {
		var got []int
		if fs.Refresh(func(i int) { got = append(got, i) }); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
		fs.Earn(4)
	}
}
