package main

import (
	"fmt"
	"strings"
)

// levels are series that have a point only on change, so that the one in force
// may be much older than the window shown. Their queries' answers begin at the
// window's start, however old the run is.
//
// The outer queries have no lower bound on time, since InfluxQL would apply it
// to the search for that older point too.
type levels struct {
	measurement, where, tags string
	fields                   []string
}

// each writes every field in a format.
func (l levels) each(format string) string {
	parts := make([]string, len(l.fields))
	for i, field := range l.fields {
		parts[i] = fmt.Sprintf(format, field)
	}
	return strings.Join(parts, ", ")
}

const lastOf = `last(%[1]q) AS %[1]q`

// sources are the level at the window's start, and the points in the window. The
// first has two buckets, one from 1970 and one from the window's start. It fills
// the second from the first, and keeps only the second.
func (l levels) sources() string {
	return fmt.Sprintf(`(SELECT %[1]s FROM %[3]q WHERE %[4]s AND time <= ${__from}ms GROUP BY time(${__from}ms), %[5]s fill(previous) LIMIT 1 OFFSET 1), `+
		`(SELECT %[2]s FROM %[3]q WHERE %[4]s AND time >= ${__from}ms GROUP BY %[5]s)`, l.each(lastOf), l.each("%q"), l.measurement, l.where, l.tags)
}

// changes has a point for each change.
func (l levels) changes() string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE time <= ${__to}ms GROUP BY %s`, l.each("%q"), l.sources(), l.tags)
}

// filled has a point for each interval.
func (l levels) filled() string {
	return fmt.Sprintf(`SELECT %s FROM %s WHERE time <= ${__to}ms GROUP BY time($__interval), %s fill(previous)`, l.each(lastOf), l.sources(), l.tags)
}

// while is filled for the first field, with gaps where the given one is 0.
func (l levels) while(field string) string {
	return fmt.Sprintf(`SELECT last(%q) FROM (%s) WHERE %q > 0 AND time <= ${__to}ms GROUP BY time($__interval), %s fill(null)`, l.fields[0], l.filled(), field, l.tags)
}
