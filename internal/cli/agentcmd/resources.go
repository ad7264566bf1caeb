package agentcmd

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/agent"
)

func resources() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "resources",
		Short: "Print the mesos-agent flags that give this node static watts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := load(cmd)
			if err != nil {
				return err
			}
			a, err := start(cmd.Context(), s, agent.Options{Role: agent.Observer})
			if err != nil {
				return err
			}
			defer a.Close()
			// The idle figure may come from readings. Without them it is an estimate, and says so.
			_, _ = a.Measure(cmd.Context(), func() { time.Sleep(time.Second) })
			node, _ := a.Node(cmd.Context())
			if node.Watts == 0 {
				return errors.New(unknownWatts)
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "maximum %v (%s), idle %v (%s), source %s\n", node.Max, node.MaxFrom, node.Idle, node.IdleFrom, node.Source)
			printFlags(cmd.OutOrStdout(), node, s.Listen)
			return nil
		},
	}
	addSettings[agent.Settings](cmd)
	return cmd
}

func printFlags(w io.Writer, node agent.Node, listen string) {
	_, port, err := net.SplitHostPort(listen)
	if err != nil {
		port = strconv.Itoa(agent.DefaultPort)
	}
	fmt.Fprintf(w, "--resources=watts:%g --attributes=rheostat_port:%s\n", float64(node.Watts), port)
}
