package servecmd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// Kill returns the kill command.
func Kill() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "kill JOB|TASK...",
		Short:   "End jobs or tasks for good",
		Example: "  rheostat kill nightly-2031-05-04\n  rheostat kill dgemm-12 dgemm-13",
		Args:    cobra.MinimumNArgs(1),
	}
	isTask := cmd.Flags().Bool("task", false, "the names are tasks', even if jobs have them too")
	return asClient(cmd, func(ctx context.Context, c call) error {
		var total client.Kill
		var lines strings.Builder
		var errs []error
		for _, name := range c.args {
			killed, err := jobOrTask(ctx, name, *isTask, c.KillJob, c.KillTask)
			switch total.Tasks += killed.Tasks; {
			case err != nil:
				errs = append(errs, err)
			case killed.Tasks == 0:
				fmt.Fprintf(&lines, "%s has already ended\n", name)
			default:
				fmt.Fprintf(&lines, "%s: %s told to end\n", name, plural(killed.Tasks, "task"))
			}
		}
		if len(errs) < len(c.args) {
			errs = append(errs, show(c, total, func(text *strings.Builder, _ client.Kill) { text.WriteString(lines.String()) }))
		}
		return errors.Join(errs...)
	})
}

// jobOrTask does something to the job that has a name, or else to the task.
func jobOrTask[T any](ctx context.Context, name string, isTask bool, toJob, toTask func(context.Context, string) (T, error)) (T, error) {
	if isTask {
		return toTask(ctx, name)
	}
	result, err := toJob(ctx, name)
	if statusOf(err) == http.StatusNotFound {
		result, err = toTask(ctx, name)
	}
	if statusOf(err) == http.StatusNotFound {
		err = fault.Inputf("there is no job or task %q; 'rheostat status' lists the jobs", name)
	}
	return result, err
}
