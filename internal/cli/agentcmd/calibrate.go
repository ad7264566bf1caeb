package agentcmd

import (
	"context"
	"fmt"
	"math"
	"os/exec"
	"runtime"
	"sync"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

func calibrate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "calibrate [-- COMMAND]",
		Short: "Measure this node's power at idle and at full load",
		Long: "Measures the node as it is, which must be idle, and then with every core busy, or under\n" +
			"COMMAND if that draws more. GPUs are left out. A running agent takes up the result within a sample.",
		Example: "  rheostat agent calibrate --for 30s -- stress-ng --matrix 0",
		RunE:    runCalibration,
	}
	addSettings[agent.Metering](cmd)
	cmd.Flags().String("for", "10s", "how long to measure each of the two")
	cmd.Flags().SetInterspersed(false)
	return cmd
}

func runCalibration(cmd *cobra.Command, args []string) error {
	s, err := load(cmd)
	if err != nil {
		return err
	}
	each, err := length(cmd)
	if err != nil {
		return err
	}
	work := spin
	if len(args) > 0 {
		if _, err := exec.LookPath(args[0]); err != nil {
			return fault.Input(err)
		}
		work = func(ctx context.Context) error { return runLoad(ctx, args) }
	}
	ctx, stop := untilStopped(cmd)
	defer stop()
	c, err := agent.Calibrate(ctx, s, agent.Options{}, each.Duration(), work, cmd.ErrOrStderr())
	if ctx.Err() != nil {
		return fault.ErrInterrupted
	} else if err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "idle %v, full load %v, for tasks %v\n", c.Idle, c.Max, c.Max-c.Idle)
	return nil
}

// runLoad runs a command until it or ctx ends, and then kills all its processes.
func runLoad(ctx context.Context, args []string) error {
	tree, err := startTree(exec.Command(args[0], args[1:]...))
	if err != nil {
		return err
	}
	defer tree.Kill()
	select {
	case exit := <-tree.Exited:
		return exitError(args[0], exit)
	case <-ctx.Done():
		return nil
	}
}

// spin keeps every core's arithmetic units and its caches busy.
func spin(ctx context.Context) error {
	var cores sync.WaitGroup
	for range runtime.NumCPU() {
		cores.Go(func() {
			numbers := make([]float64, 1<<19)
			for ctx.Err() == nil {
				for i, x := range numbers {
					numbers[i] = math.FMA(x, -0.999, float64(i))
				}
			}
		})
	}
	cores.Wait()
	return nil
}
