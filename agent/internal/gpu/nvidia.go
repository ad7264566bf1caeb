package gpu

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/rheostat-sched/rheostat/rapl"
	"github.com/rheostat-sched/rheostat/units"
)

// nvidia is the path of nvidia-smi. NVIDIA's library would make the program dynamic,
// and a call of it that hangs could not be killed.
type nvidia string

const (
	// The name is last, since it may hold a comma.
	query = "--query-gpu=index,uuid,power.draw,power.limit,power.min_limit,power.max_limit,power.default_limit,name"
	asCSV = "--format=csv,noheader,nounits"
	// longestSilence is how long a query may print nothing before it is ended.
	longestSilence = 30 * time.Second
)

func findNVIDIA() (nvidia, bool) {
	path, err := exec.LookPath("nvidia-smi")
	return nvidia(path), err == nil
}

// run passes on each line that nvidia-smi prints. Its error has the first.
func (d nvidia) run(ctx context.Context, take func(line string), args ...string) error {
	cmd := exec.CommandContext(ctx, string(d), args...)
	cmd.SysProcAttr = childAttributes()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	var first string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		first = cmp.Or(first, lines.Text())
		take(lines.Text())
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("nvidia-smi: %.200s (%w)", strings.TrimSpace(first), err)
	}
	return nil
}

func (d nvidia) list(ctx context.Context, report func(Board)) error {
	return d.run(ctx, func(line string) { parseBoard(line, report) }, query, asCSV)
}

// watch keeps one process, since starting one costs more than many readings. That also
// keeps the driver loaded, and so the limits.
func (d nvidia) watch(ctx context.Context, period time.Duration, report func(Board)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(longestSilence, cancel)
	defer watchdog.Stop()
	return d.run(ctx, func(line string) {
		parseBoard(line, func(b Board) {
			// A process whose boards have all failed is replaced too.
			if b.unread == nil {
				watchdog.Reset(longestSilence)
			}
			report(b)
		})
	}, query, asCSV, "-lms", strconv.FormatInt(period.Milliseconds(), 10))
}

func parseBoard(line string, report func(Board)) {
	cells := strings.SplitN(line, ", ", 8)
	index, err := strconv.Atoi(cells[0])
	if err != nil || len(cells) < 8 {
		if strings.Contains(line, "Unable to determine the device handle") || strings.Contains(line, "GPU is lost") {
			report(Board{unread: errLost})
		}
		return
	}
	b := Board{
		Name: "gpu-" + cells[0], Vendor: "nvidia", Index: index, Model: cells[7],
		watts: parseWatts(cells[2]), Limit: parseWatts(cells[3]), Min: parseWatts(cells[4]), Max: parseWatts(cells[5]), Default: parseWatts(cells[6]),
	}
	if !strings.HasPrefix(cells[1], "[") {
		b.ID = cells[1]
	}
	switch reading := strings.Trim(cells[2], "[]"); {
	case b.watts > 0:
	case reading == "N/A" || reading == "Not Supported":
		b.unread = errNoSensor
	default:
		b.unread = fmt.Errorf("its power reads %.60q", reading)
	}
	report(b)
}

// parseWatts returns 0 for all the ways in which a figure is missing.
func parseWatts(cell string) units.Watts {
	const most = 10_000
	if watts, _ := strconv.ParseFloat(strings.TrimSuffix(cell, " W"), 64); watts > 0 && watts < most {
		return units.Watts(watts)
	}
	return 0
}

func (d nvidia) setLimit(ctx context.Context, b Board, watts units.Watts) error {
	const unsupported, noPermission = 3, 4
	refused := false
	// A laptop's board says that it is not supported, and exits with 0.
	notice := func(line string) { refused = refused || strings.Contains(line, "not supported") }
	err := d.run(ctx, notice, "-i", b.ID, "-pl", strconv.FormatFloat(float64(watts), 'f', -1, 64))
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case exited && exit.ExitCode() == noPermission:
		return fmt.Errorf("%w: run as root, with CAP_SYS_ADMIN", rapl.ErrRefused)
	case refused || exited && exit.ExitCode() == unsupported:
		return fmt.Errorf("%w: the board does not support it", rapl.ErrRefused)
	}
	return err
}
