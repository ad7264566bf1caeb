package scheduler

import (
	"github.com/rheostat-sched/rheostat/units"
	"github.com/rheostat-sched/rheostat/workload"
)

// Orders is what the core wants done. Records must be durable before any of
// the rest is carried out; if they cannot be, only Kills, the Caps that cut
// and the Switches that wake may go ahead. The slices are valid until the core is next called.
type Orders struct {
	Records []Record

	// Replies, Kills, Acks, Revive and Suppress are for the cluster, in that order.
	Replies []Reply
	Kills   []Kill
	Acks    []Receipt
	// Revive clears filters and suppression; Suppress stops offers until then.
	Revive, Suppress bool

	// Switches follow the Replies.
	Switches []Switch

	// Closure, unless nil, is for a cluster that is governed.
	Closure *Closure
	// Caps are for the power agents.
	Caps []CapOrder

	// Wake is when the core must next be asked to decide, even if nothing happens.
	Wake units.Seconds
}

// Reply spends all the offers held for one node: it accepts them if there are
// launches, and otherwise declines them. If an offer turns out to be void, the
// cluster reports each launch as [Lost]. An inventory's replies have only launches.
type Reply struct {
	Node     string
	Offers   []OfferID
	Launches []Launch
	// Refuse is how long the unused part should not be offered again.
	Refuse units.Seconds
}

// Launch starts one attempt.
type Launch struct {
	Attempt AttemptID
	Node    string
	// Task is shared, and nobody changes it.
	Task *workload.Task
	// Take is what to take from the offers. It has no watts where they have none.
	Take Resources
	// Ends is when the attempt is expected to end, or [units.Never] if unknown.
	Ends units.Seconds
	// Gang is set if the attempt is one part of a job on several nodes. The launches of
	// all its parts are in one [Orders].
	Gang *Gang
}

// Gang is the parts of a job on several nodes. Nobody changes it.
type Gang struct {
	// First is the task of rank 0. The others follow it.
	First TaskID
	// Nodes and Hosts are the parts' node and host names, by rank.
	Nodes, Hosts []string
}

// Kill ends an attempt. The core repeats it until a final update comes.
type Kill struct {
	Attempt AttemptID
	// Node is empty for a stray attempt that the core no longer knows.
	Node string
}

// CapOrder sets or releases a node's cap. Whoever carries it out answers with a
// [CapResult] and keeps the lease alive until the node's next order.
type CapOrder struct {
	Node string
	// Seq rises with every order of the run, across a resume too.
	Seq uint64
	// Watts is the cap on the node's total. Percent, if set instead, caps each
	// package at that share of its maximum. With neither, the cap is released.
	Watts   units.Watts
	Percent float64
	// Cut is set when the order cannot raise the node's power.
	Cut bool
}
