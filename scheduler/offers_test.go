package scheduler_test

import (
	"testing"

	s "github.com/rheostat-sched/rheostat/scheduler"
)

func TestOffersOfOneNodeArePooled(t *testing.T) {
	rig := newRig(t, s.Config{OfferHold: 3})
	rig.Add(task("small", 1, 1, 1), task("whole", 4, 1, 1))
	rig.Round()
	rig.Round() // the leftover is held
	rig.Handle(rig.Now, rig.Update(1, s.Finished))
	if rig.Round(); len(rig.Launched) != 1 || len(rig.Orders.Replies[0].Offers) != 2 {
		t.Errorf("replies: %+v", rig.Orders.Replies)
	}
}

func TestARescindedOfferIsNotUsed(t *testing.T) {
	rig := newRig(t, s.Config{OfferHold: 3})
	offers := rig.Offers()
	rig.Send(offers)
	rig.Void("n")
	rig.Add(task("a", 1, 1, 1))
	if orders := rig.Send(s.Rescind{ID: offers[0].ID, Node: "n"}); len(orders.Replies) > 0 {
		t.Errorf("replies: %+v", orders.Replies)
	}
	wantCounts(t, rig, s.Counts{Waiting: 1})
	rig.Round()
	wantCounts(t, rig, s.Counts{Running: 1})
}

func TestUselessOffersAreReturnedAndRevivedWhenWanted(t *testing.T) {
	rig := newRig(t, s.Config{OfferHold: 3})
	if orders := rig.Send(rig.Offers()); len(orders.Replies) > 0 || orders.Wake != 3 {
		t.Fatalf("orders: %+v", orders)
	}
	rig.Now = 3
	if orders := rig.Send(); len(orders.Replies) != 1 || orders.Replies[0].Refuse < 600 || !orders.Suppress {
		t.Fatalf("orders: %+v", orders)
	}
	rig.Add(task("a", 1, 1, 1))
	if !rig.Send().Revive || rig.Send().Revive {
		t.Error("an arrival must revive offers, once")
	}
}
