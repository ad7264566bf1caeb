package runcmd

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/internal/engine"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
	"github.com/rheostat-sched/rheostat/logs"
)

// echo is how soon after a signal another counts as the same one. timeout(1) sends
// its signal both to the process and to its group.
const echo = 10 * time.Millisecond

// Attend makes a run with the user at hand: it shows progress and notices, and
// turns signals into a stop, a detach or an exit at once.
func Attend(cmd *cobra.Command, options engine.Options, run func(context.Context, engine.Options) (*logs.Run, error)) (*logs.Run, error) {
	screen := newDisplay(cmd.ErrOrStderr())
	defer screen.clear()
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()

	var abort atomic.Pointer[func()]
	detach, began := make(chan struct{}), options.Began
	options.Notice, options.Detach = screen.notice, detach
	if options.Service == nil {
		options.Progress = screen.progress
	}
	options.Began = func(dir string, kill func()) {
		abort.Store(new(func() {
			if ctx.Err() != nil {
				kill()
			}
			screen.notice("exiting at once; 'rheostat run --resume " + dir + " --stop' clears up and completes the directory, and without --stop it carries on")
		}))
		screen.notice("logging to " + dir)
		if began != nil {
			began(dir, kill)
		}
	}

	signals, done := make(chan os.Signal, 2), make(chan struct{})
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A closed pipe on standard error must not end the process with caps in place.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	defer signal.Stop(signals)
	defer close(done)
	go func() {
		var first time.Time
		for leaving := false; ; leaving = true {
			select {
			case <-done:
				return
			case s := <-signals:
				// A service manager restarts a server with SIGTERM, which must not cost its tasks.
				stops := s == os.Interrupt || s == syscall.SIGTERM && (leaving || options.Service == nil)
				if !leaving {
					first = time.Now()
				}
				switch {
				case leaving && time.Since(first) < echo:
				case !leaving && stops:
					screen.notice("interrupted; Ctrl-C again exits at once")
					stop()
				case !leaving:
					close(detach)
				case stops:
					if abandon := abort.Load(); abandon != nil {
						(*abandon)()
					}
					os.Exit(fault.Status(fault.ErrInterrupted))
				}
			}
		}
	}()
	return run(ctx, options)
}
