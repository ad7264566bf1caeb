package configs

import (
	"cmp"
	"errors"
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
	if strings.Count(term, "[") > 8 {
		return nil, fmt.Errorf("%.60q has more than 8 ranges; write it like node[1-4,7], with commas between entries", term)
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

var numberRanges = regexp.MustCompile(`\[(\d{1,9}(?:-\d{1,9})?(?:,\d{1,9}(?:-\d{1,9})?)*)\]`)

// numberRange is numbers that are written with at least width digits.
type numberRange struct{ first, last, width int }

// hostMatcher takes a shell pattern, in which "n[08-10,12]" is n08, n09, n10 and n12.
func hostMatcher(pattern string) (func(string) bool, error) {
	at := numberRanges.FindStringSubmatchIndex(pattern)
	if at == nil {
		_, err := path.Match(pattern, "")
		return func(host string) bool {
			matched, _ := path.Match(pattern, host)
			return matched
		}, err
	}
	var ranges []numberRange
	for span := range strings.SplitSeq(pattern[at[2]:at[3]], ",") {
		ends := strings.Split(span, "-")
		first, _ := strconv.Atoi(ends[0])
		last, _ := strconv.Atoi(ends[len(ends)-1])
		if last < first {
			return nil, errors.New("a range must rise")
		}
		ranges = append(ranges, numberRange{first, last, len(ends[0])})
	}
	head, badHead := hostMatcher(pattern[:at[0]])
	tail, badTail := hostMatcher(pattern[at[1]:])
	return func(host string) bool {
		for from := range len(host) {
			number := 0
			for to := from + 1; to <= min(len(host), from+9) && host[to-1] >= '0' && host[to-1] <= '9'; to++ {
				number = 10*number + int(host[to-1]-'0')
				holds := func(r numberRange) bool {
					return r.first <= number && number <= r.last && (to-from == r.width || to-from > r.width && host[from] != '0')
				}
				if head(host[:from]) && slices.ContainsFunc(ranges, holds) && tail(host[to:]) {
					return true
				}
			}
		}
		return false
	}, cmp.Or(badHead, badTail)
}
