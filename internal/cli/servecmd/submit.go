package servecmd

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/workload"
)

// commandFlags describe a command's task. Each is the workload's field of that name.
var commandFlags = []struct{ name, preset, help string }{
	{"name", "", "the kind of task, by which its watts are learned (default: the program's name)"},
	{"nodes", "", "nodes to run it on at once"},
	{"cpu", "1", "cores on each node"},
	{"ram", "512MiB", "memory on each node"},
	{"gpus", "", "GPUs on each node"},
	{"watts", "", "what it adds to each node above idle (default: learned)"},
	{"inst", "", "times to run it"},
	{"estimate", "", "a guess at its run time"},
	{"timeout", "", "the run time at which it is killed"},
	{"max-delay", "", "the longest that it may be held for a better hour"},
	{"retries", "", "further attempts after a failure"},
	{"image", "", "the container image to run it in"},
	{"dir", "", "the directory to run it in (default: this one)"},
	{"env", "", "its variables, as A=1,B=2"},
}

// Submit returns the submit command.
func Submit() *cobra.Command {
	var (
		job client.Submission
		w   waiting
	)
	cmd := &cobra.Command{
		Use:   "submit {WORKLOAD | -- COMMAND...}",
		Short: "Give a server a job",
		Long: `Give a server a workload file or a command as one job, and print the job's id once it
is on the server's disk. With --id the command is safe to repeat: the job runs once.
A COMMAND of one word is read by the shell. Tasks run in this directory.

Exit status: 0 the job was taken or, with --wait, every task finished; 1 a task or the
server failed; 2 bad input; 130 interrupted, which leaves the job running.`,
		Example: "  rheostat submit --nodes 2 --cpu 8 -- ./go.sh input.dat\n  rheostat submit tasks.csv --wait\n  rheostat submit tasks.csv --id nightly-2031-05-04 --priority 10",
	}
	cmd.Flags().StringVar(&job.ID, "id", "", "the job's id (default: a new one)")
	cmd.Flags().IntVar(&job.Priority, "priority", 0, "added to each task's priority; higher goes first")
	for _, flag := range commandFlags {
		cmd.Flags().String(flag.name, flag.preset, "for a command: "+flag.help)
	}
	w.addFlags(cmd)
	return asClient(cmd, func(ctx context.Context, c call) error {
		read, err := readJob(cmd, c.args)
		if err != nil {
			return fault.Input(err)
		}
		for _, note := range read.Notes {
			warn(cmd, "%s", note)
		}
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		for i := range read.Tasks {
			read.Tasks[i].SubmitDir = here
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

// readJob reads a file, or makes a workload of the command after "--".
func readJob(cmd *cobra.Command, args []string) (none workload.Workload, err error) {
	isCommand := cmd.ArgsLenAtDash() == 0
	if len(args) == 0 || !isCommand && len(args) > 1 {
		return none, fmt.Errorf("give one workload file, or a command after --, as in 'rheostat submit -- %s'", cmp.Or(shellLine(args), "./go.sh"))
	}
	row := map[string]string{"cmd": shellLine(args)}
	for _, flag := range commandFlags {
		given := cmd.Flag(flag.name)
		if given.Changed && !isCommand {
			return none, fmt.Errorf("--%s is for a command after --; give %[1]s in %s instead", flag.name, args[0])
		}
		if value := given.Value.String(); value != "" {
			row[flag.name] = value
		}
	}
	if !isCommand {
		return workload.Read(args[0], workload.Options{})
	}
	text, err := json.Marshal([]map[string]string{row})
	if err != nil {
		return none, err
	}
	return workload.Parse("the command", text, workload.Options{})
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// shellLine returns a line from which the shell gets these words. One word is a line already.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; len(words) > 1 && !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
