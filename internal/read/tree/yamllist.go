package tree

import (
	"bytes"
	"io"
	"regexp"
	"sort"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// splitter serves a YAML list as a stream of documents, each a list of one or a
// few of its items. The YAML library holds a document whole, at some 300 bytes a
// value, and keeps anchors from one document to the next.
type splitter struct {
	rest []byte
	// cut returns the length of the next document in rest. joint goes after it.
	cut   func() int
	joint []byte
	// line is the one of the file that rest starts on, and starts has that of the
	// stream on which each further document does.
	line    int
	starts  []int
	pending bytes.Buffer
	err     error
}

// listStart captures what opens a list: an indented dash, or else a bracket.
var listStart = regexp.MustCompile(`^(?:(?:---)?[ \t]*(?:#.*)?\n|%.*\n)*(?:( *-)\s| *(\[))`)

// whole returns a splitter that does not split.
func whole(data []byte) *splitter {
	s := &splitter{rest: data, line: 1}
	s.cut = func() int { return len(s.rest) }
	return s
}

func byItem(data []byte) *splitter {
	s := whole(data)
	at := listStart.FindSubmatchIndex(data)
	if at == nil {
		return s
	}
	from := max(at[3], at[5])
	s.cut = func() (n int) {
		if at[2] >= 0 {
			n, s.joint = nextDash(s.rest, from, data[at[2]:at[3]]), []byte("---\n")
		} else {
			n, s.joint = nextComma(s.rest, from), []byte("]\n--- [")
		}
		from = 0
		return n
	}
	return s
}

func (s *splitter) Read(p []byte) (int, error) {
	if s.pending.Len() == 0 && len(s.rest) > 0 {
		document := s.rest[:s.cut()]
		if s.err = input.At(s.line, checkSize(document)); s.err != nil {
			return 0, io.ErrUnexpectedEOF
		}
		s.pending.Write(document)
		s.line += bytes.Count(document, []byte("\n"))
		if s.rest = s.rest[len(document):]; len(s.rest) > 0 {
			s.pending.Write(s.joint)
			s.starts = append(s.starts, s.line+len(s.starts)+1)
		}
	}
	return s.pending.Read(p)
}

// fileLine takes a line of the stream back to the file: each joint adds one.
func (s *splitter) fileLine(line int) int { return line - sort.SearchInts(s.starts, line+1) }

// nextDash finds the line on which a block list's next item starts. It stops
// looking at the end of the document.
func nextDash(text []byte, from int, dash []byte) int {
	at := from
	for line := range bytes.Lines(text[from:]) {
		after, dashed := bytes.CutPrefix(line, dash)
		switch {
		case at == from:
		case dashed && (len(after) == 0 || isSpace(after[0])):
			return at
		case bytes.HasPrefix(line, []byte("---")) || bytes.HasPrefix(line, []byte("...")):
			return len(text)
		}
		at += len(line)
	}
	return len(text)
}

// nextComma finds the end of a comma between the items of a bracketed list, some
// way into the text, so that short lists are left whole.
func nextComma(text []byte, from int) int {
	const least = 64 << 10
	depth, valueNext := 1, true
	for i := from; i < len(text) && depth > 0; i++ {
		switch c := text[i]; {
		case c == '#' && (i == 0 || isSpace(text[i-1])):
			i = closing(text, i, '\n')
		case isSpace(c):
		case valueNext && (c == '"' || c == '\''):
			i = closing(text, i, c) // another may follow, as in 'it''s'
		case valueNext && (c == '&' || c == '!'):
			i += max(bytes.IndexAny(text[i:], " \t\n,]}")-1, 0)
		case c == '[' || c == '{':
			depth, valueNext = depth+1, true
		case c == ']' || c == '}':
			depth, valueNext = depth-1, false
		case c == ',' && depth == 1 && i > least:
			return i + 1
		case c == ':':
			valueNext = valueNext || i+1 < len(text) && isSpace(text[i+1])
		default:
			valueNext = c == ','
		}
	}
	return len(text)
}

// closing finds the mark that ends the quotation or comment which starts at i.
func closing(text []byte, i int, mark byte) int {
	for i++; i < len(text) && text[i] != mark; i++ {
		if text[i] == '\\' && mark == '"' {
			i++
		}
	}
	return i
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\n' }
