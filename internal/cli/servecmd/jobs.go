package servecmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// waiting is the flags of the commands that can wait for a job.
type waiting struct {
	wait     bool
	patience time.Duration
}

func (w *waiting) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&w.wait, "wait", false, "wait for the job's result; the exit status is 0 only if every task finished")
	cmd.Flags().DurationVar(&w.patience, "patience", 10*time.Minute, "how long to keep trying a server that has gone away")
}

// await shows a job's result, and fails unless its every task finished.
func await(ctx context.Context, c call, id string) error {
	job, err := c.Wait(ctx, id)
	if err != nil {
		return fmt.Errorf("job %s: %w", id, err)
	}
	if err := show(c, job, writeJob); err != nil || job.State == client.Finished {
		return err
	}
	total := job.Counts.Ended()
	return fmt.Errorf("job %s: %d of %d tasks did not finish", id, total-job.Counts.Finished, total)
}

// Status returns the status command.
func Status() *cobra.Command {
	var w waiting
	cmd := &cobra.Command{
		Use:   "status [JOB]",
		Short: "Show a server's jobs, or one job's tasks, and why they wait",
		Args:  cobra.MaximumNArgs(1),
	}
	w.addFlags(cmd)
	return asClient(cmd, func(ctx context.Context, c call) error {
		switch c.Patience = w.patience; {
		case len(c.args) == 0 && w.wait:
			return fault.Inputf("--wait needs a job to wait for")
		case w.wait:
			return await(ctx, c, c.args[0])
		case len(c.args) == 0:
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			return show(c, status, writeStatus)
		}
		job, err := c.Job(ctx, c.args[0])
		if err != nil {
			return err
		}
		return show(c, job, writeJob)
	})
}
