package ctl

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rheostat-sched/rheostat/internal/read/input"
	"github.com/rheostat-sched/rheostat/units"
)

// maxHosts bounds what one host list may stand for.
const maxHosts = 1 << 20

// Hosts returns the names in a list such as "n[08-10,12],r[1-2]g[1-4]".
func Hosts(list string) []string {
	if list == "(null)" || strings.HasPrefix(list, "None ") {
		return nil
	}
	return input.Hosts(list, maxHosts)
}

// HostList is the inverse of [Hosts]. Runs of numbers become ranges, since one argument
// of a command could not hold a large site's names.
func HostList(names []string) string {
	var list []string
	for i := 0; i < len(names); {
		prefix := strings.TrimRight(names[i], "0123456789")
		first, n := names[i][len(prefix):], 1
		for first != "" && i+n < len(names) && names[i+n] == fmt.Sprintf("%s%0*d", prefix, len(first), number(first)+n) {
			n++
		}
		if n == 1 {
			list = append(list, names[i])
		} else {
			list = append(list, fmt.Sprintf("%s[%s-%s]", prefix, first, names[i+n-1][len(prefix):]))
		}
		i += n
	}
	return strings.Join(list, ",")
}

// number returns the number that a text begins with. Slurm's many words for "none" give 0.
func number(text string) (n int) {
	for i := 0; i < len(text) && '0' <= text[i] && text[i] <= '9'; i++ {
		n = 10*n + int(text[i]-'0')
	}
	return n
}

func milli(n int) units.Milli { return units.Milli(n) * 1000 }

// moment reads Unix seconds, and gives the zero time for none.
func moment(text string) time.Time {
	if seconds := number(text); seconds > 0 {
		return time.Unix(int64(seconds), 0)
	}
	return time.Time{}
}

// limit reads "[DAYS-][HOURS:]MINUTES:SECONDS". No limit, which Slurm also gives as a year, is 0.
func limit(text string) units.Seconds {
	const day = 24 * 3600
	days, clock, found := strings.Cut(text, "-")
	if !found {
		days, clock = "", text
	}
	seconds := 0
	for part := range strings.SplitSeq(clock, ":") {
		seconds = 60*seconds + number(part)
	}
	if seconds += day * number(days); seconds >= 365*day {
		return 0
	}
	return units.Seconds(seconds)
}

// tres reads a list such as "cpu=2,mem=1.50G,node=1,gres/gpu=2".
func tres(list string) (r units.Resources) {
	for item := range strings.SplitSeq(list, ",") {
		switch name, value, _ := strings.Cut(item, "="); name {
		case "cpu":
			r.CPU = milli(number(value))
		case "gres/gpu":
			r.GPUs = milli(number(value))
		case "mem":
			digits := strings.TrimRight(value, "KMGTP")
			mib, _ := strconv.ParseFloat(digits, 64)
			if unit := value[len(digits):]; unit != "" {
				mib *= float64(int(1)<<(10*strings.IndexByte("KMGTP", unit[0]))) / 1024
			}
			r.RAM = units.ToMilli(mib)
		}
	}
	return r
}

// gpus counts those in a list such as "gpu:a100:4(S:0,1),gpu:t4:1,mps:100".
func gpus(list string) (count units.Milli) {
	for item := range strings.SplitSeq(strings.ReplaceAll(list, "(null)", ""), ",") {
		item, _, _ = strings.Cut(strings.TrimPrefix(item, "gres/"), "(")
		if strings.HasPrefix(item, "gpu:") {
			count += milli(number(item[strings.LastIndexByte(item, ':')+1:]))
		}
	}
	return count
}
