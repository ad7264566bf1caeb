package engine

import (
	"errors"
	"reflect"
	"testing"

	"github.com/rheostat-sched/rheostat/scheduler"
)

func TestAnOutageLetsOnlyKillsAndCutsThrough(t *testing.T) {
	ran, launched := scheduler.AttemptID{Task: 1, Try: 1}, scheduler.AttemptID{Task: 2, Try: 1}
	cut := scheduler.CapOrder{Node: "a", Seq: 1, Watts: 80, Cut: true}
	orders := scheduler.Orders{
		Replies: []scheduler.Reply{{Node: "a", Launches: []scheduler.Launch{{Attempt: launched}}}},
		Kills:   []scheduler.Kill{{Attempt: ran}},
		Acks:    []scheduler.Receipt{7},
		Caps:    []scheduler.CapOrder{{Node: "b", Seq: 2, Watts: 200}, cut},
	}
	var o outage
	undone := o.holdBack(5, errors.New("full"), []scheduler.Event{scheduler.Update{Attempt: ran, Receipt: 7}}, &orders)
	want := scheduler.Orders{Replies: []scheduler.Reply{{Node: "a"}}, Kills: orders.Kills, Caps: []scheduler.CapOrder{cut}}
	if !reflect.DeepEqual(orders, want) {
		t.Errorf("the orders are %+v", orders)
	}
	if !reflect.DeepEqual(undone, []scheduler.Event{
		scheduler.Update{Attempt: launched, State: scheduler.Lost, Message: "not launched: full"},
		scheduler.CapResult{Node: "b", Seq: 2, Err: "full"},
	}) {
		t.Errorf("the core is told %+v", undone)
	}

	muted, followed := []scheduler.Launch{{Attempt: ran}}, []scheduler.Launch{{Attempt: launched}}
	if o.hopeless(5+outageLimit, muted) || !o.hopeless(6+outageLimit, muted) || o.hopeless(1000, followed) {
		t.Error("a run should wait for its disk a while, and for as long as it can hear of a task")
	}
	if o.end(&orders); o.err != nil || !reflect.DeepEqual(orders.Acks, []scheduler.Receipt{7}) {
		t.Errorf("after the outage: %v, and acks %v", o.err, orders.Acks)
	}
}
