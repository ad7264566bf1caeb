package input

import (
	"strings"
	"testing"
)

func TestHostListsAreExpanded(t *testing.T) {
	for list, want := range map[string]string{
		"":                   "",
		"a,n[08-10,12]":      "a n08 n09 n10 n12",
		"r[1-2]g[1-2].ib":    "r1g1.ib r1g2.ib r2g1.ib r2g2.ib",
		"n[1-99999999999],z": "n1 n2 n3 n4 n5",
	} {
		if got := strings.Join(Hosts(list, 5), " "); got != want {
			t.Errorf("%q gave %q, want %q", list, got, want)
		}
	}
}
