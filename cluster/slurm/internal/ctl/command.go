// Package ctl runs Slurm's commands and reads their answers. It asks for named fields,
// which have stayed the same from 22.05 to 26.05 while the JSON and REST forms have not.
package ctl

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/cluster/internal/ambient"
)

// timeout outlasts a command's own tries at a controller that is down.
const timeout = time.Minute

// Env returns the environment of Slurm's commands, which jobs inherit. Variables such as
// SQUEUE_USERS or an allocation's would change what the commands do, and are left out.
func Env() []string { return ambient.ForTasks("SLURM_CONF", "SLURM_CONF_SERVER") }

// Run returns a command's standard output, or an error with what it complained of.
func Run(ctx context.Context, name string, args ...string) (string, error) {
	return run(ctx, Env(), name, args...)
}

// query is Run for a command whose times are to be read.
func query(ctx context.Context, name string, args []string, env ...string) (string, error) {
	return run(ctx, append(append(Env(), "SLURM_TIME_FORMAT=%s"), env...), name, args...)
}

func run(ctx context.Context, env []string, name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var out, complaint strings.Builder
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = env, &out, &complaint, time.Second
	cmd.SysProcAttr = Detached()
	switch err := cmd.Run(); {
	case err == nil:
		return out.String(), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("%s is not on the PATH; use a machine that has Slurm's commands, such as a login node", name)
	case ctx.Err() != nil:
		return "", fmt.Errorf("%s did not answer: %w", name, ctx.Err())
	default:
		words := strings.Fields(strings.ReplaceAll(complaint.String()+out.String(), name+": error:", ""))
		return "", fmt.Errorf("%s: %.500s (%w)", name, strings.Join(words, " "), err)
	}
}

var unanswered = regexp.MustCompile(`did not answer|Unable to contact|timed out|Zero Bytes|Connection re|standby mode|Communication|Unexpected message|signal: `)

// Unanswered reports whether an error is the lack of an answer, rather than a refusal.
func Unanswered(err error) bool { return unanswered.MatchString(err.Error()) }

// Detached keeps a command from the Ctrl-C that is meant for this process.
func Detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// newSeparator returns what ends each field of one answer. Slurm prints names and
// comments as they are, bars and line breaks included, so a separator that a user could
// know would let them forge a row.
func newSeparator() string { return "|" + rand.Text()[:12] + "|" }

// format is the argument of -O that prints some fields whole.
func format(fields []string, separator string) string {
	return strings.Join(fields, ":0"+separator+",") + ":0" + separator
}

// eachRow visits the rows of an answer in which a separator ends every field. The
// slice is reused.
func eachRow(text, separator string, width int, visit func(fields []string)) error {
	fields := make([]string, width)
	for text != "" {
		row := text
		var found, ended bool
		for i := range fields {
			fields[i], text, found = strings.Cut(text, separator)
		}
		text, ended = strings.CutPrefix(text, "\n")
		if !found || !ended || strings.Contains(fields[0], "\n") {
			return fmt.Errorf("an answer lacks the %d fields asked for, at %.80q; Slurm 22.05 or later is needed", width, row)
		}
		visit(fields)
	}
	return nil
}
