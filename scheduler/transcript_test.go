package scheduler_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
	"github.com/rheostat-sched/rheostat/schedulers"
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

var update = flag.Bool("update", false, "rewrite the orders in testdata/*.txt")

// TestTranscripts plays the files in testdata. A line there is a comment, or events separated
// by ";", after which the core decides. Its records and orders follow, indented.
func TestTranscripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txt")
	if len(files) == 0 {
		t.Fatal("there are no transcripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			want, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			p := &player{t: t}
			for line := range strings.Lines(string(want)) {
				p.play(line)
			}
			if got := p.text.String(); *update {
				p.must(os.WriteFile(file, []byte(got), 0o600))
			} else if got != string(want) {
				t.Errorf("the transcript has changed; run with -update and read the diff. It is now:\n%s", got)
			}
		})
	}
}

// player's nodes have 4 cores, idle at 50 W and take caps from 100 to 250 W.
type player struct {
	t       *testing.T
	text    strings.Builder
	core    *s.Core
	now     units.Seconds
	setup   words
	journal []s.Record
	offers  s.OfferID
	caps    map[string]s.CapOrder
}

// words are a verb, its objects, and then settings such as cpu=2.
type words []string

func (w words) text(key string) string {
	for _, word := range w {
		if value, found := strings.CutPrefix(word, key+"="); found {
			return value
		}
	}
	return ""
}

func (p *player) number(text string) float64 {
	number, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
	p.must(err)
	return number
}

func (p *player) must(err error) {
	if err != nil {
		p.t.Fatalf("%v, after:\n%s", err, &p.text)
	}
}

func (p *player) play(line string) {
	if strings.HasPrefix(line, " ") {
		return
	}
	if p.text.WriteString(line); line == "\n" || line[0] == '#' {
		return
	}
	for event := range strings.SplitSeq(line, ";") {
		p.do(strings.Fields(event))
	}
	p.show(p.core.Decide(p.now))
}

func (p *player) config() s.Config {
	w := p.setup
	policy, name, err := schedulers.NewPolicy(w.text("policy"))
	p.must(err)
	capper, _, err := schedulers.NewCapper(cmp.Or(w.text("capper"), "none"), schedulers.CapperOptions{})
	p.must(err)
	config := s.Config{Policy: policy, PolicyName: name, Capper: capper, Margin: 1, OfferHold: 3, Sleep: s.Sleep{After: units.Seconds(p.number(w.text("sleep")))}}
	if watts := p.number(w.text("budget")); watts > 0 {
		config.Budgets = []s.Budget{{Steps: []s.BudgetStep{{Watts: units.Watts(watts)}}}}
	}
	return config
}

func (p *player) do(w words) {
	var err error
	number := func(key string) float64 { return p.number(w.text(key)) }
	switch w[0] {
	case "core":
		p.setup, p.caps = w, map[string]s.CapOrder{}
		p.core = s.New(p.config())
	case "restart":
		p.core, err = s.Restore(p.config(), slices.Values(p.journal))
		p.must(err)
	case "at":
		p.now = units.Seconds(p.number(w[1]))
	case "submit":
		p.core.Submit(p.now, []workload.Task{{
			Name: w[1], CPU: number("cpu"), RAM: 1, Watts: units.Watts(number("watts")), Inst: int(max(number("inst"), 1)),
			Nodes: int(number("nodes")), Retries: int(number("retries")), Estimate: units.Seconds(number("estimate")),
		}}, "")
	case "connect":
		p.core.Handle(p.now, s.Connected{})
	case "end":
		p.core.ReleaseCaps()
		p.core.WakeAll()
	default:
		for _, object := range w[1:] {
			if !strings.Contains(object, "=") {
				p.tell(w, object)
			}
		}
	}
}

// tell hands the core an event about a node or an attempt.
func (p *player) tell(w words, name string) {
	handle, info := func(e s.Event) { p.core.Handle(p.now, e) }, node(name, 4, 0)
	switch verb := w[0]; verb {
	case "join":
		if p.setup.text("sleep") != "" {
			info.Sleep = &s.SleepProfile{Watts: 5, Boot: 60, BootWatts: 120, Shutdown: 10, ShutdownWatts: 60}
		}
		handle(s.NodeUp{NodeInfo: info})
		handle(s.Metered{Node: name, Meter: s.Meter{Source: s.SourceSim, Idle: 50, Max: 250, Watts: 200, CanCap: true, MinCap: 100}})
		fallthrough
	case "sample":
		handle(s.Sample{Node: name, Start: max(p.now-1, 0), End: p.now, Watts: units.Watts(max(p.number(w.text("watts")), 50)), Cap: p.caps[name].Watts})
	case "offer":
		p.offers++
		info.Total.CPU = cmp.Or(units.ToMilli(p.number(w.text("cpu"))), info.Total.CPU)
		handle(s.Offers{{ID: p.offers, Node: name, Resources: info.Total}})
	case "confirm":
		handle(s.CapResult{Node: name, Seq: p.caps[name].Seq, Watts: p.caps[name].Watts})
	case "down":
		handle(s.NodeDown{Node: name})
	case "asleep":
		handle(s.Switched{Node: name, State: s.Asleep})
	case "awake":
		handle(s.Switched{Node: name, State: s.Awake})
	case "running", "finished", "failed", "killed", "lost":
		id, try, _ := strings.Cut(name, ".")
		handle(s.Update{Attempt: s.AttemptID{Task: s.TaskID(p.number(id)), Try: int(p.number(try))}, State: s.State(verb)})
	default:
		p.t.Fatalf("%q is no event", verb)
	}
}

func (p *player) show(o *s.Orders) {
	say := func(format string, args ...any) {
		fmt.Fprintln(&p.text, "   ", strings.Join(strings.Fields(fmt.Sprintf(format, args...)), " "))
	}
	p.journal = append(p.journal, o.Records...)
	for _, r := range o.Records {
		switch r.Kind {
		case s.KindState:
			say("log %d.%d %s %s", r.Task, r.Try, r.State, map[bool]string{true: "and waits again"}[r.Again])
		case s.KindSleep:
			say("log %s is %s", r.Node, cmp.Or(r.Name, "awake"))
		case s.KindWarning:
			say("warn %s", r.Reason)
		}
	}
	for _, r := range o.Replies {
		if len(r.Launches) == 0 {
			say("decline %s", r.Node)
		}
		for _, l := range r.Launches {
			say("launch %d.%d on %s", l.Attempt.Task, l.Attempt.Try, l.Node)
		}
	}
	for _, k := range o.Kills {
		say("kill %d.%d", k.Attempt.Task, k.Attempt.Try)
	}
	if o.Revive {
		say("revive")
	}
	if o.Suppress {
		say("suppress")
	}
	for _, z := range o.Switches {
		say("switch %s %s", z.Node, map[bool]string{true: "on", false: "off"}[z.On])
	}
	for _, c := range o.Caps {
		if p.caps[c.Node] = c; c.Watts == 0 {
			say("release %s", c.Node)
		} else {
			say("cap %s at %s", c.Node, c.Watts)
		}
	}
}
