package mesos

import (
	"errors"
	"fmt"

	api "github.com/mesos/mesos-go/api/v1/lib"
	sched "github.com/mesos/mesos-go/api/v1/lib/scheduler"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler/calls"

	"github.com/rheostat-sched/rheostat/scheduler"
)

var errNotConnected = errors.New("not connected to a Mesos master")

// Message sends data to the executor of an attempt. Mesos does not confirm it,
// and its own executors ignore it.
func (d *Driver) Message(to scheduler.AttemptID, data []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sub == nil {
		return errNotConnected
	}
	agent := d.agentOf(to)
	if agent == "" {
		return fmt.Errorf("attempt %s is not running", d.run.Key(to))
	}
	// The field is required, so it must not be nil.
	d.sub.SendAfter(calls.Message(agent, d.run.Key(to), append([]byte{}, data...)))
	return nil
}

func (d *Driver) receive(message *sched.Event_Message) {
	if from, ours := d.run.Attempt(message.ExecutorID.Value); ours && d.options.OnMessage != nil {
		d.options.OnMessage(from, message.Data)
	}
}

// Request tells the master's allocator what the run would like to be offered.
// The allocator that comes with Mesos ignores it.
func (d *Driver) Request(want scheduler.Resources) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sub == nil {
		return errNotConnected
	}
	var request api.Request
	for _, name := range []string{"cpus", "mem", "gpus", "watts"} {
		if amount := *field(&want, name); amount > 0 {
			request.Resources = append(request.Resources, resized(api.Resource{Name: name, Type: api.SCALAR.Enum()}, amount))
		}
	}
	d.sub.Send(calls.Request(request))
	return nil
}
