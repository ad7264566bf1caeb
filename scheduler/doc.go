// Package scheduler is Rheostat's core: it decides what runs where and what each
// node may draw, and does nothing itself.
//
// A [Core] takes in events and the time, and gives out [Orders]. It has no I/O,
// clock or goroutine, so the same code runs on Mesos, on one machine and in the
// simulator, and the same input always gives the same output.
//
// A [Policy] proposes placements and a [Capper] proposes caps. The core checks
// each proposal, so a faulty one cannot overcommit a node or a budget.
package scheduler
