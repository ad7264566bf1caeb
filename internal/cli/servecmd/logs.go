package servecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
)

// Logs returns the logs command.
func Logs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs JOB|TASK",
		Short: "Print what a job's tasks, or one task, have written so far",
		Long: `Print the output of each task's latest attempt: the last 8 MiB of its standard output
on standard output, and of its standard error on standard error.`,
		Args: cobra.ExactArgs(1),
	}
	isTask := cmd.Flags().Bool("task", false, "the name is a task's, even if a job has it too")
	return asClient(cmd, func(ctx context.Context, c call) error {
		job, err := jobOrTask(ctx, c.args[0], *isTask, c.Job, func(ctx context.Context, name string) (client.Job, error) {
			out, err := c.Output(ctx, name)
			return client.Job{Tasks: []client.Task{{ID: out.Task, Node: out.Node}}}, err
		})
		if err != nil {
			return err
		}
		return printLogs(ctx, c, job.Tasks)
	})
}

// printLogs goes on after a task whose output cannot be had.
func printLogs(ctx context.Context, c call, tasks []client.Task) error {
	var errs []error
	all, launched := []client.Output{}, false
	for _, t := range tasks {
		if t.Node == "" {
			continue
		}
		out, err := c.Output(ctx, t.ID)
		switch launched = true; {
		case err != nil && statusOf(err) == 0:
			return err
		case err != nil:
			errs = append(errs, err)
		case c.json:
			all = append(all, out)
		default:
			if len(tasks) > 1 {
				fmt.Fprintln(c.cmd.ErrOrStderr(), terminal.Printable("==> "+out.Task+" on "+out.Node+" <=="))
				out.Stdout, out.Stderr = ended(out.Stdout), ended(out.Stderr)
			}
			errs = append(errs, relay(c.cmd.OutOrStdout(), out.Stdout), relay(c.cmd.ErrOrStderr(), out.Stderr))
		}
	}
	if !launched {
		warn(c.cmd, "%s has not been launched", c.args[0])
	}
	if c.json {
		errs = append(errs, terminal.PrintJSON(c.cmd.OutOrStdout(), all))
	}
	return errors.Join(errs...)
}

// ended keeps one task's last line apart from the next task's first.
func ended(text string) string {
	if text != "" && !strings.HasSuffix(text, "\n") {
		return text + "\n"
	}
	return text
}

// relay passes a task's text on as it is, except to a terminal, which it must not steer.
func relay(w io.Writer, text string) error {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		text = terminal.Printable(strings.ReplaceAll(text, "\r", "\n"))
	}
	_, err := io.WriteString(w, text)
	return err
}
