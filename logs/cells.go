package logs

import (
	"math"
	"strconv"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/table"
	"github.com/rheostat-sched/rheostat/units"
)

// cells is CSV text under construction. Every cell is followed by a comma,
// until end turns the last one into the end of the line.
type cells []byte

func (c cells) end() cells {
	c[len(c)-1] = '\n'
	return c
}

func (c cells) blank() cells { return append(c, ',') }

func (c cells) text(s string) cells {
	s = table.Guard(s)
	if strings.ContainsAny(s, ",\"\r\n") {
		s = `"` + strings.ReplaceAll(s, `"`, `""`) + `"`
	}
	return append(append(c, s...), ',')
}

// name is text for a file that is mended line by line, so it has no line break.
func (c cells) name(s string) cells { return c.text(strings.ReplaceAll(s, "\n", " ")) }

func (c cells) integer(n int) cells { return append(strconv.AppendInt(c, int64(n), 10), ',') }

func (c cells) number(n float64) cells { return append(strconv.AppendFloat(c, n, 'f', -1, 64), ',') }

// known is blank for a figure that is not.
func (c cells) known(n float64, ok bool) cells {
	if !ok {
		return c.blank()
	}
	return c.number(n)
}

// time is blank for [units.Never].
func (c cells) time(at units.Seconds) cells { return c.known(float64(at), at != units.Never) }

// watts is blank for 0, which stands for none.
func (c cells) watts(w units.Watts) cells { return c.known(float64(w), w != 0) }

func finite[T ~float64](n T) bool { return !math.IsNaN(float64(n)) && !math.IsInf(float64(n), 0) }
