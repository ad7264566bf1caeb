package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/rheostat-sched/rheostat/agent/internal/device"
	"github.com/rheostat-sched/rheostat/internal/plumbing/wait"
	"github.com/rheostat-sched/rheostat/units"
)

const calibrationFile = "calibration.json"

// Calibration is a node's measured power at idle and at full load, less its boards',
// whose limits say what they can draw.
type Calibration struct {
	stored
	Idle units.Watts `json:"idle_watts"`
	Max  units.Watts `json:"max_watts"`
	At   time.Time   `json:"at"`
	// WholeNode is set if it covers more than the processors and DRAM.
	WholeNode bool `json:"whole_node,omitempty"`
}

// Calibrate measures the node for the time each as it is, which should be idle,
// and as long again under load, which must keep it busy until its context ends.
// The result is kept in the state directory, where a running agent finds it.
// Once the node has proved fit for it, progress is told that measuring begins.
func Calibrate(ctx context.Context, s Settings, o Options, each time.Duration, load func(context.Context) error, progress io.Writer) (Calibration, error) {
	o.Role = Observer
	a, err := Start(ctx, s, o)
	if err != nil {
		return Calibration{}, err
	}
	defer a.Close()
	if a.devices.Estimated() {
		return Calibration{}, errors.New("this machine's power is only estimated, so there is nothing to calibrate; set curve instead")
	}
	node, _ := a.Node(ctx)
	if slices.Equal(node.Domains, []string{device.GPU}) {
		return Calibration{}, errors.New("only this machine's GPUs are measured, and their limits say what they can draw, so there is nothing to calibrate")
	}
	if a.leases.saved.Originals != nil {
		return Calibration{}, errors.New("the node is capped, which would hide its maximum; release the cap first")
	}
	fmt.Fprintf(progress, "Measuring for %v at idle, then for as long under load.\n", units.SecondsOf(each))
	c := Calibration{stored: current, At: time.Now().UTC(), WholeNode: slices.Contains(node.Domains, device.WholeNode)}
	if c.Idle, err = a.meanOver(ctx, each); err != nil {
		return c, err
	}
	if c.Max, err = a.meanUnder(ctx, each, load); err != nil {
		return c, err
	}
	if c.Max < c.Idle*1.1 {
		return c, fmt.Errorf("the node drew %v idle and %v under load; stop whatever else runs on it, or give a command that keeps every core busy", c.Idle, c.Max)
	}
	return c, writeState(a.calibrationPath, c)
}

func (a *Agent) meanUnder(ctx context.Context, length time.Duration, load func(context.Context) error) (units.Watts, error) {
	ctx, stop := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		stop(errors.Join(errors.New("the load ended before it had been measured"), load(ctx)))
	}()
	// The first part is left out, while the load starts and turbo wears off.
	wait.For(ctx, length/4)
	watts, err := a.meanOver(ctx, length)
	stop(nil)
	<-done
	return watts, err
}

func (a *Agent) meanOver(ctx context.Context, length time.Duration) (units.Watts, error) {
	m, err := a.Measure(ctx, func() { wait.For(ctx, length) })
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	for _, b := range a.leases.hardware.boards.List() {
		if !b.Integrated {
			m.Watts -= m.Zones[b.Name]
		}
	}
	return tenths(m.Watts), err
}

// loadCalibration reads the calibration if it has changed.
func (r *rating) loadCalibration(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		r.calibration, r.calibrated = Calibration{}, time.Time{}
		return nil
	}
	if info.ModTime().Equal(r.calibrated) {
		return nil
	}
	r.calibrated = info.ModTime()
	var c Calibration
	if err := readState(path, &c); err != nil {
		return err
	}
	if c.Idle <= 0 || c.Max <= c.Idle {
		return fmt.Errorf("%s: idle_watts must be above 0 and below max_watts; calibrate again, or delete the file", path)
	}
	r.calibration = c
	return nil
}
