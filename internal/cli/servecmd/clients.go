package servecmd

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rheostat-sched/rheostat/client"
	"github.com/rheostat-sched/rheostat/internal/cli/terminal"
	"github.com/rheostat-sched/rheostat/internal/plumbing/fault"
)

// call is one use of a client command.
type call struct {
	cmd  *cobra.Command
	args []string
	*client.Client
	json bool
}

// asClient gives a command the flags that find a server, and runs do with a client of it.
func asClient(cmd *cobra.Command, do func(context.Context, call) error) *cobra.Command {
	var where client.Where
	flags := cmd.Flags()
	flags.StringVar(&where.Server, "server", "", "the server's URL, HOST:PORT or run directory (default: $RHEOSTAT_SERVER, or the one you started last)")
	flags.StringVar(&where.TokenFile, "token-file", "", "file that holds its token (default: $RHEOSTAT_SERVE_TOKEN_FILE, or that server's)")
	flags.StringVar(&where.CAFile, "ca-file", "", "certificates that sign the server's (default: $RHEOSTAT_SERVE_CA_FILE); implies TLS")
	asJSON := flags.Bool("json", false, "print the answer as JSON, and nothing else, on standard output")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := client.Find(where)
		if err != nil {
			return fault.Input(err)
		}
		c.Warn = func(message string) { warn(cmd, "%s", message) }
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		if err = do(ctx, call{cmd, args, c, *asJSON}); err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w; what the server has taken goes on", fault.ErrInterrupted)
		}
		return classify(err)
	}
	return cmd
}

// classify marks the refusals that the user's input is to blame for.
func classify(err error) error {
	switch statusOf(err) {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusRequestEntityTooLarge:
		return fault.Input(err)
	}
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%w; start it with 'rheostat serve', or name another with --server", err)
	case errors.As(err, new(*net.DNSError)):
		return fmt.Errorf("%w; check the host in --server", err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return fmt.Errorf("%w; name the certificate that signs the server's with --ca-file", err)
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; give --server an address that starts with http://", err)
	}
	return err
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}

// show prints an answer as JSON, or as the text that write makes of it.
func show[T any](c call, answer T, write func(*strings.Builder, T)) error {
	if c.json {
		return terminal.PrintJSON(c.cmd.OutOrStdout(), answer)
	}
	var text strings.Builder
	write(&text, answer)
	_, err := fmt.Fprint(c.cmd.OutOrStdout(), terminal.Printable(text.String()))
	return err
}
