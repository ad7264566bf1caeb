// Package fakegpu is a stand-in for nvidia-smi: H100 boards whose power answers to their
// limits, or the replay of a real board's capture. It needs a shell, and runs in real time.
package fakegpu

import (
	_ "embed" // the script
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rheostat-sched/rheostat/internal/testkit/testenv"
	"github.com/rheostat-sched/rheostat/units"
)

//go:embed nvidia-smi.sh
var script string

// Each board idles at Idle, and takes limits from Min to Max, which is its default.
const (
	Idle = 70
	Min  = 200
	Max  = 700
)

// Fault is something wrong with the driver.
type Fault string

// Every call is Hung, or only writes are Stuck or Denied. An Unloaded driver fails them all.
const (
	Hung     Fault = "hung"
	Stuck    Fault = "stuck"
	Denied   Fault = "denied"
	Unloaded Fault = "unloaded"
)

// Driver is one machine's boards.
type Driver struct {
	// Dir has its nvidia-smi.
	Dir   string
	t     testing.TB
	count int
}

// New makes idle boards.
func New(t testing.TB, boards int) *Driver {
	d := &Driver{Dir: t.TempDir(), t: t, count: boards}
	syscall.ForkLock.RLock() // A child that held the script open would keep it from running.
	d.write("nvidia-smi", script)
	syscall.ForkLock.RUnlock()
	d.write("users", "")
	order := make([]int, boards)
	for i := range boards {
		order[i] = i
		d.SetDemand(i, Idle)
		d.SetLimit(i, Max)
	}
	d.Renumber(order...)
	return d
}

// Replay makes the board of a capture, such as "h100", in the state "idle" or "load".
func Replay(t testing.TB, capture, state string) *Driver {
	text, err := os.ReadFile(testenv.Shared(t, "data/gpu/nvidia-smi/"+capture+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "# "+state+" :: query-gpu")
	d := New(t, 0)
	d.write("capture", strings.Join(strings.SplitAfterN(section, "\n", 6)[3:5], ""))
	return d
}

// OnPath makes these the test process's boards.
func (d *Driver) OnPath() *Driver {
	testenv.OnPath(d.t, d.Dir)
	return d
}

// UUID names a board, whatever its index becomes.
func UUID(board int) string { return fmt.Sprintf("GPU-%08d-0000-0000-0000-000000000000", board) }

// Renumber gives the boards their indices in this order.
func (d *Driver) Renumber(boards ...int) {
	var order strings.Builder
	for _, board := range boards {
		order.WriteString(UUID(board) + "\n")
	}
	d.write("order", order.String())
}

// SetDemand sets what a board would draw with no limit, in whole watts.
func (d *Driver) SetDemand(board int, watts units.Watts) {
	d.SetReading(board, strconv.Itoa(int(watts)))
}

// SetReading makes a board's power read as some text, such as "[N/A]". With "lost" it is gone.
func (d *Driver) SetReading(board int, text string) { d.write(UUID(board)+".demand", text+"\n") }

// SetLimit sets a limit as an operator or a reload of the driver would.
func (d *Driver) SetLimit(board, watts int) { d.write(UUID(board)+".limit", fmt.Sprintln(watts)) }

// User is a process on a board. Use is a percentage, or "-".
type User struct {
	Board, PID int
	Use        string
}

// SetUsers sets the processes that are listed.
func (d *Driver) SetUsers(users ...User) {
	var text strings.Builder
	for _, u := range users {
		fmt.Fprintln(&text, u.Board, UUID(u.Board), u.PID, u.Use)
	}
	d.write("users", text.String())
}

// Break starts a fault, and returns what mends it.
func (d *Driver) Break(f Fault) (mend func()) {
	d.write(string(f), "")
	return func() { _ = os.Remove(filepath.Join(d.Dir, string(f))) }
}

// Limits returns each board's limit.
func (d *Driver) Limits() (limits []units.Watts) {
	for i := range d.count {
		limits = append(limits, d.number(UUID(i)+".limit"))
	}
	return limits
}

// Watts returns the boards' true total.
func (d *Driver) Watts() (total units.Watts) {
	for i, limit := range d.Limits() {
		total += min(limit, d.number(UUID(i)+".demand"))
	}
	return total
}

// Writes returns each limit that has been set, in order, as "UUID WATTS".
func (d *Driver) Writes() []string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, "writes"))
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (d *Driver) number(name string) units.Watts {
	text, _ := os.ReadFile(filepath.Join(d.Dir, name))
	n, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return units.Watts(n)
}

func (d *Driver) write(name, text string) {
	path := filepath.Join(d.Dir, name)
	if err := os.WriteFile(path+".new", []byte(text), 0o755); err != nil {
		d.t.Error(err)
	} else if err := os.Rename(path+".new", path); err != nil {
		d.t.Error(err)
	}
}
