package configs

import "github.com/rheostat-sched/rheostat/units"

// Variation makes simulations of different seeds differ as real runs do. Each size is the
// standard deviation of a log-normal factor. TestVariationIsAsMeasured derives the defaults.
type Variation struct {
	Mode    string  `key:"mode" bare:"" default:"auto" oneof:"auto,on,off" help:"whether the seed varies a simulation; auto does if a size is given, and in an experiment with repeats"`
	RunTime float64 `key:"run_time" default:"0.028" max:"1" help:"spread of each job's run time, as a share of it"`
	Draw    float64 `key:"draw" default:"0.011" max:"1" help:"spread of each job's draw"`
	Node    float64 `key:"node" default:"0.026" max:"1" help:"spread of the watts that nodes need for the same work"`
	Meter   float64 `key:"meter" default:"0.009" max:"1" help:"spread of each power sample that the scheduler sees"`
	Order   bool    `key:"order" default:"true" help:"shuffle the rows that arrive at the same time"`
}

// On reports whether anything is varied.
func (v Variation) On() bool { return v.Mode == "on" }

// Window is a stretch of a long trace.
type Window struct {
	Length units.Seconds `key:"length" bare:"" help:"simulate only the jobs that arrive within this time; each repeat of an experiment takes the next such window"`
	From   units.Seconds `key:"from" help:"start of that window, on the trace's clock"`
}
