package configs

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/scheduler"
)

// NodeSelector returns the test of whether a node is among those that the nodes
// setting picks. A node is picked by any one entry. An entry is a host name
// pattern or an attribute such as rack=r1, or several with spaces between, all
// of which must hold.
func (r Run) NodeSelector() (func(scheduler.NodeInfo) bool, error) {
	var entries [][]nodeTest
	for _, entry := range r.Nodes {
		var tests []nodeTest
		for term := range strings.FieldsSeq(entry) {
			test, err := parseNodeTest(term)
			if err != nil {
				return nil, err
			}
			tests = append(tests, test)
		}
		if tests != nil {
			entries = append(entries, tests)
		}
	}
	return func(node scheduler.NodeInfo) bool {
		return entries == nil || slices.ContainsFunc(entries, func(tests []nodeTest) bool {
			return !slices.ContainsFunc(tests, func(test nodeTest) bool { return !test(node) })
		})
	}, nil
}

type nodeTest func(scheduler.NodeInfo) bool

func parseNodeTest(term string) (nodeTest, error) {
	if key, want, ok := strings.Cut(term, "="); ok {
		if key == "" || want == "" {
			return nil, fmt.Errorf("%q is half an attribute; write it like rack=r1", term)
		}
		return func(node scheduler.NodeInfo) bool {
			return node.Attributes[key] == want || key == "class" && node.Class == want
		}, nil
	}
	matches, err := hostMatcher(strings.ToLower(term))
	if err != nil {
		return nil, fmt.Errorf("%.60q: %w; write it like node[1-4,7] or gpu*", term, err)
	}
	return func(node scheduler.NodeInfo) bool {
		host := strings.ToLower(node.Host)
		short, _, _ := strings.Cut(host, ".")
		return matches(strings.ToLower(node.Name)) || matches(host) || matches(short)
	}, nil
}

func hostMatcher(pattern string) (func(string) bool, error) {
	patterns, err := expandRanges(pattern)
	if err != nil {
		return nil, err
	}
	if _, err := path.Match(patterns[0], ""); err != nil {
		return nil, err
	}
	if !strings.ContainsAny(patterns[0], `*?[\`) {
		slices.Sort(patterns)
		return func(host string) bool {
			_, found := slices.BinarySearch(patterns, host)
			return found
		}, nil
	}
	return func(host string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, host)
			return matched
		})
	}, nil
}

var numberRanges = regexp.MustCompile(`\[(\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*)\]`)

// expandRanges spells out "n[08-10,12]" as n08, n09, n10 and n12.
func expandRanges(pattern string) ([]string, error) {
	at := numberRanges.FindStringSubmatchIndex(pattern)
	if at == nil {
		return []string{pattern}, nil
	}
	tails, err := expandRanges(pattern[at[1]:])
	if err != nil {
		return nil, err
	}
	var names []string
	for span := range strings.SplitSeq(pattern[at[2]:at[3]], ",") {
		ends := strings.Split(span, "-")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		if last < first || len(names)+(last-first+1)*len(tails) > maxNodes {
			return nil, fmt.Errorf("a range must rise, and name at most %d hosts", maxNodes)
		}
		for number := first; number <= last; number++ {
			for _, tail := range tails {
				names = append(names, fmt.Sprintf("%s%0*d%s", pattern[:at[0]], len(ends[0]), number, tail))
			}
		}
	}
	return names, nil
}
