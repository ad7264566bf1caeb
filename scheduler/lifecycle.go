package scheduler

import "fmt"

// freeTries is how often a job is requeued, without using up its retries, when a try is
// lost or never starts. budgetTries is the same for tries that a budget or an interrupt kills.
const freeTries, budgetTries = 5, 100

func (w *allocations) update(u Update) {
	if u.Receipt != 0 {
		w.out.Acks = append(w.out.Acks, u.Receipt)
	}
	p := w.live[u.Attempt.Task]
	if p == nil || p.AttemptID != u.Attempt || p.State.Final() {
		if !u.State.Final() {
			// It was given up for lost, and perhaps replaced.
			w.out.Kills = append(w.out.Kills, Kill{Attempt: u.Attempt})
		}
		return
	}
	if u.State == Launched || u.State == Running && p.started() {
		return
	}
	r := Record{At: w.clock.Now(), Kind: KindState, AttemptID: p.AttemptID, Node: p.Node, State: u.State, OutcomeUnknown: u.OutcomeUnknown, Joules: u.Joules, Reason: u.Message}
	if u.At > 0 && u.At < r.At {
		r.Happened = max(u.At, p.since)
	}
	if u.State.Final() {
		w.end(p, r)
		return
	}
	p.Apply(w.out.record(r))
	p.timeFrom(p.Start)
	w.ledger.Stir(&p.load, p.Start)
	w.setTimer(p)
}

// end closes a part. One that did not finish takes the rest of its job down, and the
// last decides what becomes of the job.
func (w *allocations) end(p *part, r Record) {
	a, started := p.job, p.started()
	if r.State != Finished {
		// A loss may be what made another part fail, though the news of it came later.
		if r.Name = a.spec.Name; p.Cause != Fits && (p.Cause != PartEnded || r.State != Lost) {
			r.State, r.Cause, r.Reason = Killed, p.Cause, p.Message
		}
	}
	p.Apply(&r)
	if p.State == Finished && started && p.node.kind != nil {
		w.learnFrom(p)
	}
	w.supply.Release(&p.node.pool, p.take)
	w.vacate(p, p.End)

	if a.open--; a.open > 0 {
		if w.out.record(r); p.State != Finished && p.Cause == Fits && !a.foreign {
			w.takeDown(p)
		}
		return
	}
	o := a.outcome()
	if a.tries++; o.blamed {
		a.failures++
	}
	r.Again = !a.foreign && w.stopped.Cause == Fits && w.deservesAnother(a, o)
	w.out.record(r)
	w.close(a, o, r.Again)
}

// takeDown kills the rest of the job of a part that did not finish.
func (w *allocations) takeDown(p *part) {
	w.kill(p.job, PartEnded, fmt.Sprintf("its job's part on %s ended as %s", p.Node, p.State))
}

// outcome is how an allocation ended, over all its parts.
type outcome struct {
	// fault is a part that did not finish, if any: the one that took the others down.
	fault *part
	// blamed is set if the try uses up a retry, and final if it was killed for good.
	blamed, final bool
}

func (a *allocation) outcome() (o outcome) {
	var b blame
	for i := range a.parts {
		p := &a.parts[i]
		if p.State.Final() && p.State != Finished && (o.fault == nil || o.fault.Cause == PartEnded) {
			o.fault = p
		}
		b.add(&p.Attempt)
		o.final = o.final || p.Cause.final()
	}
	o.blamed = b.usesRetry()
	return o
}

func (w *allocations) deservesAnother(a *allocation, o outcome) bool {
	switch {
	case o.fault == nil || o.final || o.fault.State == Lost && w.cfg.AtMostOnce:
		return false
	case o.blamed:
		return a.failures <= a.spec.Retries
	case w.cfg.AtMostOnce:
		return false
	}
	return a.tries-a.failures <= freeTries || o.fault.Cause != Fits && a.tries-a.failures <= budgetTries
}

// close requeues a job whose parts have all ended, or counts it.
func (w *allocations) close(a *allocation, o outcome, again bool) {
	for i := range a.parts {
		if delete(w.live, a.parts[i].Task); !again && !a.foreign {
			w.counts.Add(a.parts[i].State, 1)
		}
	}
	if a.foreign {
		delete(w.foreign, a.spec.Job)
		a.model.Release()
		return
	}
	if w.counts.Running -= len(a.parts); again {
		w.requeue(a)
		return
	}
	a.model.Release()
	if p := o.fault; p != nil && (p.Cause == Fits || o.blamed) && w.cfg.FailFast {
		w.stop(Aborted, fmt.Sprintf("fail_fast is set, and %s %s", p.Label(), p.State))
	}
}

// setTimers is for when a budget has been added.
func (w *allocations) setTimers() {
	for _, p := range w.liveParts() {
		if p.live() {
			w.setTimer(p)
		}
	}
}
