package mesos

import (
	"bytes"

	api "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// receipts are the acknowledgements that wait for the core's order. An agent
// sends a task's next update only after the last was acknowledged, so one entry
// for each attempt is enough, however often an update is repeated.
type receipts struct {
	last    scheduler.Receipt
	owed    map[scheduler.Receipt]pendingAck
	current map[scheduler.AttemptID]scheduler.Receipt
}

type pendingAck struct {
	attempt     scheduler.AttemptID
	agent, task string
	uuid        []byte
}

func newReceipts() receipts {
	return receipts{owed: map[scheduler.Receipt]pendingAck{}, current: map[scheduler.AttemptID]scheduler.Receipt{}}
}

// issue returns the receipt for an update, or 0 if it needs no acknowledgement.
func (r *receipts) issue(id scheduler.AttemptID, status *api.TaskStatus) scheduler.Receipt {
	if len(status.UUID) == 0 {
		return 0
	}
	earlier := r.current[id]
	if bytes.Equal(r.owed[earlier].uuid, status.UUID) {
		return earlier
	}
	delete(r.owed, earlier)
	r.last++
	r.owed[r.last] = pendingAck{id, status.GetAgentID().GetValue(), status.TaskID.Value, status.UUID}
	r.current[id] = r.last
	return r.last
}

func (d *Driver) acknowledge(acks []scheduler.Receipt) {
	for _, receipt := range acks {
		pendingAck, owed := d.receipts.owed[receipt]
		if !owed {
			continue
		}
		delete(d.receipts.owed, receipt)
		delete(d.receipts.current, pendingAck.attempt)
		if d.sub != nil {
			d.sub.Send(calls.Acknowledge(pendingAck.agent, pendingAck.task, pendingAck.uuid))
		}
	}
}
