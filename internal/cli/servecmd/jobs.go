package servecmd

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/workload"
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

// Submit returns the submit command.
func Submit() *cobra.Command {
	var (
		job client.Submission
		w   waiting
	)
	cmd := &cobra.Command{
		Use:   "submit WORKLOAD",
		Short: "Give a server a job",
		Long: `Give a server a workload file as one job, and print the job's id once it is on the
server's disk. With --id the command is safe to repeat: the job runs once.

Exit status: 0 the job was taken or, with --wait, every task finished; 1 a task or the
server failed; 2 bad input; 130 interrupted, which leaves the job running.`,
		Example: "  rheostat submit tasks.csv --wait\n  rheostat submit tasks.csv --id nightly-2031-05-04 --priority 10",
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&job.ID, "id", "", "the job's id (default: a new one)")
	cmd.Flags().IntVar(&job.Priority, "priority", 0, "added to each task's priority; higher goes first")
	w.addFlags(cmd)
	return asClient(cmd, func(ctx context.Context, c call) error {
		read, err := workload.Read(c.args[0], workload.Options{})
		if err != nil {
			return fault.Input(err)
		}
		for _, note := range read.Notes {
			warn(cmd, "%s", note)
		}
		job.Tasks, c.Patience = read.Tasks, w.patience
		taken, err := c.Submit(ctx, job)
		switch {
		case err != nil:
			return err
		case !w.wait:
			return show(c, taken, func(text *strings.Builder, j client.Job) { fmt.Fprintln(text, j.ID) })
		}
		warn(cmd, "waiting for job %s", taken.ID)
		return await(ctx, c, taken.ID)
	})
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

// Kill returns the kill command.
func Kill() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kill JOB|TASK",
		Short:   "End a job's tasks, or one task, for good",
		Example: "  rheostat kill nightly-2031-05-04\n  rheostat kill dgemm-12",
		Args:    cobra.ExactArgs(1),
	}
	isTask := cmd.Flags().Bool("task", false, "the name is a task's, even if a job has it too")
	return asClient(cmd, func(ctx context.Context, c call) (err error) {
		var killed client.Kill
		name := c.args[0]
		if !*isTask {
			killed, err = c.KillJob(ctx, name)
		}
		if *isTask || statusOf(err) == http.StatusNotFound {
			killed, err = c.KillTask(ctx, name)
		}
		if statusOf(err) == http.StatusNotFound && !*isTask {
			return fault.Inputf("there is no job or task %q; 'rheostat status' lists the jobs", name)
		}
		if err != nil {
			return err
		}
		return show(c, killed, func(text *strings.Builder, k client.Kill) {
			if k.Tasks == 0 {
				fmt.Fprintf(text, "%s has already ended\n", name)
			} else {
				fmt.Fprintf(text, "%s: %s told to end\n", name, plural(k.Tasks, "task"))
			}
		})
	})
}
