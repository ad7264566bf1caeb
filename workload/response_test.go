package workload

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func withResponse(text string) string {
	return "- name: a\n  cpu: 1\n  ram: 1\n  duration: 1\n  draw: 9\n  response: " + text + "\n"
}

func TestAResponseIsSortedAndEndsAtFullSpeed(t *testing.T) {
	want := []ResponsePoint{{0.4, 2}, {0.8, 1.2}, {1, 1}}
	for name, text := range map[string]string{
		"plain.yaml":    withResponse("[[0.4, 2], [0.8, 1.2]]"),
		"shuffled.yaml": withResponse("[[1, 1], [0.8, 1.2], [0.4, 2], [0.8, 1.2]]"),
		"w.csv":         "name,cpu,ram,duration,draw,response\na,1,1,1,9,\"[[0.4, 2], [0.8, 1.2]]\"\n",
	} {
		if got := parse(t, name, text, simulated).Truths[0].Response; !slices.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}
	for share, slowdown := range map[float64]float64{0.1: 8, 0.4: 2, 0.6: 1.6, 0.9: 1.1, 1: 1, 3: 1} {
		if got := Slowdown(want, share); math.Abs(got-slowdown) > 1e-9 {
			t.Errorf("at %v the slowdown is %v, want %v", share, got, slowdown)
		}
	}
}

func TestABadResponseIsRefusedWithItsPlace(t *testing.T) {
	for text, want := range map[string]string{
		"[0.5, 1.4]": "expected pairs", "[[0.5]]": "expected pairs", "[[0.5, 1, 2]]": "expected pairs",
		"[[0, 2]]": "not a share", "[[50, 2]]": "not a share", "[[0.5, 0]]": "not a share", "[[0.5, 1e9]]": "not a share", "[[1, 1.1]]": "not a share",
		"[[0.5, 2], [0.5, 3]]": "two slowdowns", "[[half, 2]]": "half", "[[.nan, 2]]": "response", "[[0.5, NaN]]": "response", "{a: 1}": "response", "steep": "response",
	} {
		_, err := Parse("w.yaml", []byte(withResponse(text)), simulated)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "w.yaml:6") {
			t.Errorf("%s: got %v, want %q and the line", text, err, want)
		}
	}
}
