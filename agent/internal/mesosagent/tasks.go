package mesosagent

import (
	"context"
	"slices"
)

type task struct {
	ID ID `json:"task_id"`
}

// taskLists leaves out the tasks that have ended, acknowledged or not.
type taskLists struct {
	Pending  []task `json:"pending_tasks"`
	Queued   []task `json:"queued_tasks"`
	Launched []task `json:"launched_tasks"`
}

// Tasks returns the ids of the tasks that are being staged or are running.
func (c *Client) Tasks(ctx context.Context) ([]string, error) {
	a, err := c.get(ctx, "GET_TASKS")
	var ids []string
	for _, t := range slices.Concat(a.Tasks.Pending, a.Tasks.Queued, a.Tasks.Launched) {
		ids = append(ids, t.ID.Value)
	}
	return ids, err
}
