package input

import (
	"fmt"
	"strconv"
	"strings"
)

// Hosts returns the names in one of Slurm's host lists, such as
// "n[08-10,12],r[1-2]g[1-4]", as far as a limit.
func Hosts(list string, limit int) (names []string) {
	for start, i, inRange := 0, 0, false; i <= len(list); i++ {
		if i < len(list) && (list[i] != ',' || inRange) {
			inRange = list[i] == '[' || inRange && list[i] != ']'
			continue
		}
		if i > start && len(names) < limit {
			names = expandHosts(names, "", list[start:i], limit)
		}
		start = i + 1
	}
	return names
}

func expandHosts(names []string, prefix, pattern string, limit int) []string {
	const longestName = 255
	head, rest, _ := strings.Cut(pattern, "[")
	ranges, tail, found := strings.Cut(rest, "]")
	if !found || len(prefix) > longestName {
		return append(names, prefix+pattern)
	}
	for span := range strings.SplitSeq(ranges, ",") {
		first, last, _ := strings.Cut(span, "-")
		from, _ := strconv.Atoi(first)
		to, _ := strconv.Atoi(last)
		for i := from; i <= max(from, to) && len(names) < limit; i++ {
			names = expandHosts(names, fmt.Sprintf("%s%s%0*d", prefix, head, len(first), i), tail, limit)
		}
	}
	return names
}
