// Package agentcmd has the commands that run on a node: agent and measure.
package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
	"github.com/rheostat-sched/rheostat/internal/engine/guard"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/internal/read/settings"
	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/scheduler"
)

// Agent returns the agent command, with its sub-commands.
func Agent() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent",
		Short: "Measure, advertise and cap this node's power",
		Long: "The node daemon. It samples power, splits it among tasks, advertises watts to Mesos\n" +
			"and holds caps. SIGHUP reloads its settings; SIGTERM restores the original limits,\n" +
			"under a budget once the run's tasks have ended.",
		Example: "  rheostat agent --token-file /etc/rheostat/agent.token --mesos-agent 127.0.0.1:5051",
		Args:    cobra.NoArgs,
		RunE:    serve,
	}
	addSettings[agent.Settings](cmd)
	cmd.AddCommand(calibrate(), restore(), resources())
	return cmd
}

func addSettings[T agent.Settings | agent.Metering](cmd *cobra.Command) {
	cmd.Flags().String("config", "", "the agent's settings file (default: $RHEOSTAT_CONFIG)")
	settings.AddFlags[T](cmd.Flags())
}

// load reads the settings. All the commands share the agent's file.
func load(cmd *cobra.Command) (agent.Settings, error) {
	path := cmp.Or(cmd.Flag("config").Value.String(), os.Getenv("RHEOSTAT_CONFIG"))
	s, err := settings.Load[agent.Settings](path, cmd.Flags())
	if err != nil {
		return s, fault.Input(err)
	}
	if _, err := os.Stat(s.Sysfs); err != nil && s.Sysfs != "/sys" {
		return s, fault.Inputf("sysfs: %w; give the directory that stands for /sys", err)
	}
	return s, nil
}

// start starts an agent for a command that can make do with an estimate.
func start(ctx context.Context, s agent.Settings, o agent.Options) (*agent.Agent, error) {
	a, err := agent.Start(ctx, s, o)
	if errors.Is(err, rapl.ErrAbsent) || errors.Is(err, rapl.ErrHidden) || errors.Is(err, rapl.ErrUnreadable) {
		return nil, fmt.Errorf("%w; for an estimate instead, use --source model, or to measure only GPUs, --exclude rapl", err)
	}
	return a, err
}

// limitRuntime keeps the runtime from waking every core of a large node, and its
// heap from doubling, unless the environment says otherwise.
func limitRuntime() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

func untilStopped(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
}

func serve(cmd *cobra.Command, _ []string) error {
	ctx, stop := untilStopped(cmd)
	defer stop()
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	// A log reader that goes away must not kill the agent with a cap in force.
	signal.Ignore(syscall.SIGPIPE)

	s, err := load(cmd)
	if err != nil {
		return err
	}
	limitRuntime()
	listener, err := agent.Listen(s)
	if err != nil {
		return err
	}
	defer listener.Close()
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	a, err := start(ctx, s, agent.Options{Log: log})
	if err != nil {
		return err
	}
	node, _ := a.Node(ctx)
	announce(log, listener.Addr().String(), node)
	served := make(chan error, 1)
	go func() { served <- a.Serve(ctx, listener) }()
	for {
		select {
		case err := <-served:
			return errors.Join(err, shutDown(a, s))
		case <-hangups:
			reload(cmd, a, log)
		}
	}
}

// shutDown leaves a guard behind if a cap is to last until some tasks end.
func shutDown(a *agent.Agent, s agent.Settings) error {
	node, _ := a.Node(context.Background())
	err := a.Close()
	if node.Cap != nil && node.Cap.Request.OnExpiry == agent.Drain {
		err = errors.Join(err, guard.Leave(s))
	}
	return err
}

func reload(cmd *cobra.Command, a *agent.Agent, log *slog.Logger) {
	s, err := load(cmd)
	if err == nil {
		err = a.Reload(s)
	}
	if err != nil {
		log.Error("the old settings stay", "reason", err)
		return
	}
	log.Info("reloaded the settings")
}

func announce(log *slog.Logger, address string, node agent.Node) {
	log.Info("listening", "address", address, "source", node.Source, "watts", node.Watts, "from", node.WattsFrom, "can_cap", node.CanCap)
	if node.Source == scheduler.SourceModel {
		log.Warn("power is estimated from CPU use, not measured")
	}
	for _, warning := range node.Warnings {
		log.Warn(warning)
	}
	if node.PartlyCapped != "" {
		log.Info(node.PartlyCapped)
	}
	if node.Watts == 0 {
		log.Warn(unknownWatts)
	}
	if !node.CanCap {
		log.Warn("the node cannot be capped", "reason", node.CannotCap)
	} else if node.ReadOnly {
		log.Warn("with no --token-file, the agent is read-only")
	}
}

const unknownWatts = "the node's maximum power is not known, so it has no watts to advertise; run 'rheostat agent calibrate' or set max_watts"
