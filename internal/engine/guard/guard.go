// Package guard runs [agent.GuardLimits] in a process of its own, so that a cap on
// this machine ends even if its agent is suspended, killed or stopped.
package guard

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/rheostat-sched/rheostat/agent"
)

// Command is the command with which this program must call [Run].
const Command = "guard"

// Guard is a running guard.
type Guard struct {
	cmd *exec.Cmd
	// stdin ends when this process does, which is how the guard learns of that.
	stdin io.Closer
}

// Start starts a guard for the agent in this process.
func Start(s agent.Settings) (*Guard, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, Command)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g := &Guard{cmd, stdin}
	s.Token = ""
	if err := json.NewEncoder(stdin).Encode(s); err != nil {
		g.Detach()
		return nil, err
	}
	return g, nil
}

// Leave starts a guard for an agent that has stopped.
func Leave(s agent.Settings) error {
	g, err := Start(s)
	if err != nil {
		return fmt.Errorf("the cap stays until an agent starts or you run 'rheostat agent restore --wait': %w", err)
	}
	g.Detach()
	return nil
}

// Detach tells the guard that the agent has stopped. It ends when the cap does.
func (g *Guard) Detach() {
	_ = g.stdin.Close()
	go func() { _ = g.cmd.Wait() }()
}

// Run is the whole work of the guard's process.
func Run(ctx context.Context, stdin io.Reader) error {
	var s agent.Settings
	if err := json.NewDecoder(stdin).Decode(&s); err != nil {
		return err
	}
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		_, _ = io.Copy(io.Discard, stdin)
	}()
	return agent.GuardLimits(ctx, s, exited)
}
