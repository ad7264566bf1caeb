package pcp

import "errors"

// Metric names a PCP metric and, optionally, some of its instances.
type Metric struct {
	Name      string
	Instances []string
}

// ParseMetric reads a metric as PCP's tools do: "kernel.all.load[1,5]".
func ParseMetric(text string) (Metric, error) { return Metric{}, errors.ErrUnsupported }

// Config is a list of metrics by host, as pmdumptext and Elektron read.
type Config struct{}

// ReadConfig reads a file of "host:metric" and "host:metric[instance]" lines.
func ReadConfig(path string) (Config, error) { return Config{}, errors.ErrUnsupported }

// Hosts returns the hosts that the config names, in order of appearance.
func (c Config) Hosts() []string { return nil }

// For returns what the config asks of a node. Power is set if it lists RAPL
// metrics. address is the HOST:PORT of its pmcd where the config gives a port,
// and empty otherwise.
func (c Config) For(node string) (options Options, address string) { return Options{}, "" }
