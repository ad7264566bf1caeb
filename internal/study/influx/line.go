package influx

import (
	"strconv"
	"strings"
)

// maxText is the length to which text is cut. InfluxDB 1 refuses more than 64 KiB.
const maxText = 1000

// Line protocol has no way to write a line break in a tag or a backslash at its
// end, and servers differ on other backslashes.
var (
	tagEscapes  = strings.NewReplacer(",", `\,`, "=", `\=`, " ", `\ `, "\n", `\ `, "\r", `\ `, "\t", `\ `, `\`, "/")
	textEscapes = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "\n", " ", "\r", " ")
)

// line is a point of line protocol under construction: a measurement, then its
// tags, then its fields.
type line struct {
	bytes     []byte
	hasFields bool
}

func (l *line) tag(key, value string) *line {
	if value != "" {
		l.bytes = append(append(append(append(l.bytes, ','), key...), '='), tagEscapes.Replace(clipped(value))...)
	}
	return l
}

func (l *line) field(key string) []byte {
	separator := byte(',')
	if !l.hasFields {
		separator, l.hasFields = ' ', true
	}
	return append(append(append(l.bytes, separator), key...), '=')
}

// number always writes a float, because a field must keep one type.
func (l *line) number(key string, value float64) *line {
	l.bytes = strconv.AppendFloat(l.field(key), value, 'f', -1, 64)
	return l
}

func (l *line) text(key, value string) *line {
	l.bytes = append(append(append(l.field(key), '"'), textEscapes.Replace(clipped(value))...), '"')
	return l
}

// known adds a figure unless it is nil.
func known[T ~float64](l *line, key string, value *T) {
	if value != nil {
		l.number(key, float64(*value))
	}
}

// clipped also mends the text as the journal does, so that a live point equals
// one read back.
func clipped(text string) string {
	runes := []rune(text)
	return string(runes[:min(len(runes), maxText)])
}
