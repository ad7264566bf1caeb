// Package rheostat is the rheostat program as a library, for those who build it
// with policies of their own: register them with package schedulers, then call
// [Main].
package rheostat

import (
	"os"

	"github.com/rheostat-sched/rheostat/internal/cli"
)

// Main runs the command line in os.Args and exits. Call it before doing any
// work: the program starts copies of itself to watch over local tasks.
func Main() { os.Exit(cli.Main(os.Args[1:])) }
