package pcp

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

const maxConfigBytes = 8 << 20

// Metric names a PCP metric and, optionally, some of its instances. The name of
// a branch, such as "kernel.all.cpu", stands for every metric below it.
type Metric struct {
	Name      string
	Instances []string
}

var (
	metricSyntax   = regexp.MustCompile(`^([A-Za-z]\w*(?:\.\w+)*)\s*(?:\[(.*)\])?$`)
	instanceSyntax = regexp.MustCompile(`"[^"]+"|'[^']+'|[^\s,"']+`)
	// lineSyntax splits off a host, which may be an IPv6 address in brackets, and a port.
	lineSyntax = regexp.MustCompile(`^(?:(\[[0-9A-Fa-f:.]+\]|[\w.-]+)\s*:(?:(\d+):)?\s*)?(.*)$`)
)

// ParseMetric reads a metric as PCP's tools do: "kernel.all.load[1,5]".
func ParseMetric(text string) (Metric, error) {
	match := metricSyntax.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Metric{}, fmt.Errorf("%.80q is not a PCP metric; write one such as mem.util.free or kernel.all.load[5]", text)
	}
	metric := Metric{Name: match[1]}
	for _, instance := range instanceSyntax.FindAllString(match[2], -1) {
		metric.Instances = append(metric.Instances, strings.Trim(instance, `"'`))
	}
	return metric, nil
}

// Config is a list of metrics by host, as pmdumptext and Elektron read.
type Config struct {
	hosts []string
	// entries is by host in lower case. Those of no host are for every node.
	entries map[string][]entry
}

type entry struct {
	Metric
	address string
}

// ReadConfig reads a file of "host:metric" and "host:metric[instance]" lines. A
// host may have a port, and a line with no host is for every node.
func ReadConfig(path string) (Config, error) {
	data, err := input.ReadFile(path, maxConfigBytes)
	if err != nil {
		return Config{}, err
	}
	config, err := parseConfig(data)
	return config, input.In(path, err)
}

func parseConfig(data []byte) (Config, error) {
	config := Config{entries: map[string][]entry{}}
	lines := bufio.NewScanner(input.Text(bytes.NewReader(data)))
	number := 1
	for ; lines.Scan(); number++ {
		line, _, _ := strings.Cut(lines.Text(), "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		if err := config.add(line); err != nil {
			return Config{}, input.At(number, err)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return Config{}, input.At(number, errors.New("the line is longer than 64 KiB; write one HOST:METRIC on each"))
	case err != nil:
		return Config{}, err
	case len(config.entries) == 0:
		return Config{}, errors.New("no metrics are listed; write one on each line, such as node1:kernel.all.load[5]")
	}
	return config, nil
}

func (c *Config) add(line string) error {
	if strings.HasPrefix(line, "<") || line == "..." {
		return fmt.Errorf("%.80q is still as in Elektron's template; put a node's name in place of each <hostname>, "+
			`and delete the "..." lines`, line)
	}
	match := lineSyntax.FindStringSubmatch(line)
	host, port := strings.Trim(match[1], "[]"), match[2]
	metric, err := ParseMetric(match[3])
	if err != nil {
		return err
	}
	e := entry{Metric: metric}
	if port != "" {
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return fmt.Errorf("%.20s is not a port; pmcd's is normally %d", port, defaultPort)
		}
		e.address = net.JoinHostPort(host, port)
	}
	key := strings.ToLower(host)
	if host != "" && c.entries[key] == nil {
		c.hosts = append(c.hosts, host)
	}
	c.entries[key] = append(c.entries[key], e)
	return nil
}

// For returns what the config asks of a node. Power is set if it lists RAPL
// metrics. address is the HOST:PORT of its pmcd where the config gives a port,
// and empty otherwise. A name with a domain matches the same name without one.
func (c Config) For(node string) (options Options, address string) {
	entries := c.entries[""]
	for _, host := range c.hosts {
		if sameHost(host, node) {
			entries = slices.Concat(entries, c.entries[strings.ToLower(host)])
		}
	}
	for _, e := range entries {
		if isPower(e.Name) {
			options.Power = true
		} else {
			options.Metrics = append(options.Metrics, e.Metric)
		}
		if address == "" {
			address = e.address
		}
	}
	return options, address
}

// Unmatched returns the config's hosts that are none of the given nodes.
func (c Config) Unmatched(nodes []string) []string {
	return slices.DeleteFunc(slices.Clone(c.hosts), func(host string) bool {
		return slices.ContainsFunc(nodes, func(node string) bool { return sameHost(host, node) })
	})
}

func sameHost(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	short, _, _ := strings.Cut(b, ".")
	return strings.EqualFold(a, b) || strings.EqualFold(a, short) && net.ParseIP(b) == nil
}
