package runcmd

import (
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/internal/cli/elektronline"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// Elektron returns the command for a command line of Elektron's, which cobra's
// flags cannot parse. It prints the equivalent run file, and then runs.
func Elektron() *cobra.Command {
	return &cobra.Command{
		Use:                "elektron",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			e, err := elektronline.Parse(args, time.Now())
			if errors.Is(err, flag.ErrHelp) {
				return cmd.Root().Help()
			}
			if err != nil {
				return fault.Input(err)
			}
			if e.ListPolicies {
				return listPolicies(cmd.OutOrStdout())
			}
			screen := newDisplay(cmd.ErrOrStderr())
			screen.notice(fmt.Sprintf("these are Elektron's flags; the same as a run file:\n\n%s", e.Run.YAML()))
			for _, note := range e.Notes {
				screen.notice(note)
			}
			return execute(cmd, e.Run, false)
		},
	}
}
