package chart

import (
	"strings"
	"testing"
)

func TestTicksAreRound(t *testing.T) {
	for _, c := range []struct {
		unit      Unit
		low, high float64
		want      string
	}{
		{Seconds, 0, 0.9, "0|0.2s|0.4s|0.6s|0.8s"},
		{Seconds, 0, 130, "0|30s|1m|1m 30s|2m"},
		{Seconds, 3000, 7000, "1h|1h 15m|1h 30m|1h 45m"},
		{Seconds, 0, 40 * 86400, "0|10d|20d|30d|40d"},
		{"W", 0, 950, "0|200 W|400 W|600 W|800 W"},
		{"J", 2.41e6, 2.45e6, "2.41 MJ|2.42 MJ|2.43 MJ|2.44 MJ|2.45 MJ"},
		{Percent, -12, 7, "-10 %|-5 %|0|5 %"},
		{Count, 0, 2, "0|1|2"},
	} {
		var labels []string
		for _, tick := range c.unit.ticks(c.low, c.high, 5) {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, "|"); got != c.want {
			t.Errorf("from %v to %v %s the ticks are %s, want %s", c.low, c.high, c.unit, got, c.want)
		}
	}
}
