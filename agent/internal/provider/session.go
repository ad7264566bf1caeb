package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/units"
)

// maxOperations bounds the statuses kept for frameworks that never acknowledge.
const maxOperations = 256

// session is a provider while it is subscribed. Any error ends it, and the next
// begins by sending the whole state, so nothing here is retried.
type session struct {
	*Provider
	stream  *stream
	agentID string
	// total is the watts that Mesos was last told of, under version.
	total   units.Milli
	version id
}

func (s *session) serve(ctx context.Context) error {
	repeat := time.NewTicker(s.timing.repeat)
	defer repeat.Stop()
	err := s.update(ctx)
	if err == nil {
		err = s.repeatStatuses(ctx)
	}
	for err == nil {
		select {
		case e, open := <-s.stream.events:
			if !open {
				return fmt.Errorf("lost the Mesos agent at %s: %w", s.config.Mesos.Address(), s.stream.err)
			}
			err = s.handle(ctx, e)
		case <-s.changed:
			err = s.follow(ctx)
		case <-repeat.C:
			err = s.repeatStatuses(ctx)
		}
	}
	return err
}

// wanted is the total to advertise. Reservations are promises, so they stay whole
// even when the node's watts fall below them.
func (s *session) wanted() units.Milli {
	return max(units.Milli(s.watts.Load()), s.state.Reserved.sum())
}

func (s *session) follow(ctx context.Context) error {
	if s.wanted() == s.total {
		return nil
	}
	return s.update(ctx)
}

// update sends the whole state under a new version, so that Mesos drops a launch
// that crosses it instead of exceeding a total that has just been lowered.
func (s *session) update(ctx context.Context) error {
	s.total, s.version = s.wanted(), newUUID()
	err := s.stream.send(ctx, call{Type: "UPDATE_STATE", UpdateState: &stateUpdate{
		Operations: s.state.Operations,
		Resources:  s.state.Reserved.within(s.total).resources(s.state.ID),
		Version:    s.version,
	}})
	if err == nil {
		s.report(Status{Watts: units.Watts(s.total.Float())})
	}
	return err
}

func (s *session) handle(ctx context.Context, e event) error {
	switch e.Type {
	case "PUBLISH_RESOURCES":
		// A launch waits for this, though watts need no setting up.
		return s.stream.send(ctx, call{Type: "UPDATE_PUBLISH_RESOURCES_STATUS", UpdatePublish: &publishUpdate{e.Publish.UUID, "OK"}})
	case "APPLY_OPERATION":
		return s.apply(ctx, e.Apply)
	case "ACKNOWLEDGE_OPERATION_STATUS":
		s.state.Operations = slices.DeleteFunc(s.state.Operations, func(o operation) bool { return o.UUID == e.Acknowledge.Operation })
		return s.state.save()
	case "RECONCILE_OPERATIONS":
		return s.reconcile(ctx, e.Reconcile.Operations)
	case "TEARDOWN":
		return s.forget()
	}
	return nil
}

// apply carries out an operation, and saves its outcome before reporting it.
func (s *session) apply(ctx context.Context, a application) error {
	var r request
	if err := json.Unmarshal(a.Info, &r); err != nil {
		return fmt.Errorf("reading an operation from the Mesos agent: %w", err)
	}
	status := s.result("OPERATION_FINISHED")
	status.OperationID, status.UUID = r.ID, newUUID()
	after, converted, err := s.state.Reserved.within(s.total).apply(r)
	switch {
	case a.Version != s.version:
		status.State, status.Message = "OPERATION_DROPPED", "the node's watts changed after the offer was made"
	case err != nil:
		status.State, status.Message = "OPERATION_FAILED", err.Error()
	default:
		s.state.Reserved, status.Converted = after.reserved(), converted
	}
	done := operation{a.FrameworkID, status.AgentID, a.Info, status, []result{status}, a.UUID}
	s.state.Operations = append(s.state.Operations[max(0, len(s.state.Operations)+1-maxOperations):], done)
	if err := s.state.save(); err != nil {
		return err
	}
	if err := s.sendStatus(ctx, done); err != nil {
		return err
	}
	if status.Message != "" {
		return s.update(ctx) // Mesos has assumed that it would succeed
	}
	return s.follow(ctx)
}

// reconcile answers for operations that the master has and the agent does not.
func (s *session) reconcile(ctx context.Context, uuids []id) error {
	for _, uuid := range uuids {
		answer := operation{UUID: uuid, Latest: s.result("OPERATION_DROPPED")}
		if i := slices.IndexFunc(s.state.Operations, func(o operation) bool { return o.UUID == uuid }); i >= 0 {
			answer = s.state.Operations[i]
		}
		if err := s.sendStatus(ctx, answer); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) result(state string) result {
	return result{State: state, AgentID: id{Value: s.agentID}, ProviderID: id{Value: s.state.ID}}
}

func (s *session) repeatStatuses(ctx context.Context) error {
	for _, o := range s.state.Operations {
		if err := s.sendStatus(ctx, o); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) sendStatus(ctx context.Context, o operation) error {
	return s.stream.send(ctx, call{
		Type:            "UPDATE_OPERATION_STATUS",
		UpdateOperation: &operationUpdate{o.FrameworkID, o.UUID, o.Latest, o.Latest},
	})
}
