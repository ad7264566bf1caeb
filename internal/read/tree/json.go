package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// ParseJSON reads one JSON value.
func ParseJSON(data []byte) (Node, error) {
	p := newJSONParser(bytes.NewReader(data))
	node, err := p.value(0)
	if err != nil {
		return Node{}, err
	}
	return node, p.end()
}

// EachJSON calls visit with each item of a JSON list, holding only one at a
// time. visit must not keep the node's Items.
func EachJSON(text io.Reader, visit func(Node) error) error {
	p := newJSONParser(text)
	if token, err := p.tokens.ReadToken(); err != nil {
		return p.explain(err)
	} else if token.Kind() != '[' {
		return input.At(p.lineAt(p.tokens.InputOffset()), errors.New("expected a list; put the entries between [ and ]"))
	}
	for p.tokens.PeekKind() != ']' {
		p.start, p.values = p.offset, 0
		node, err := p.value(0)
		if err == nil {
			err = visit(node)
		}
		if err != nil {
			return err
		}
	}
	if _, err := p.tokens.ReadToken(); err != nil {
		return p.explain(err)
	}
	return p.end()
}

type jsonParser struct {
	text   io.Reader
	tokens *jsontext.Decoder
	// ahead is what has been read past offset, and line is that of its first byte.
	ahead  []byte
	offset int64
	line   int
	// start is the offset of the item that is being read, which has these many values.
	start  int64
	values int
	// items has a reused buffer for each depth, and keys each short key once.
	items [maxDepth + 1][]Node
	keys  map[string]string
}

func newJSONParser(text io.Reader) *jsonParser {
	p := &jsonParser{text: text, line: 1, keys: map[string]string{}}
	p.tokens = jsontext.NewDecoder(p)
	return p
}

var errTooLong = fmt.Errorf("the entry is past the limit of %d MiB; split it, or check for a quote that is not closed", maxJSONBytes>>20)

// Read feeds the tokenizer, and keeps the text until its lines have been counted.
func (p *jsonParser) Read(buffer []byte) (int, error) {
	if p.offset+int64(len(p.ahead))-p.start > maxJSONBytes {
		return 0, errTooLong
	}
	n, err := p.text.Read(buffer[:min(len(buffer), 64<<10)])
	p.ahead = append(p.ahead, buffer[:n]...)
	return n, err
}

// lineAt moves on to an offset, or to the end of what has been read.
func (p *jsonParser) lineAt(offset int64) int {
	n := min(max(offset-p.offset, 0), int64(len(p.ahead)))
	p.line += bytes.Count(p.ahead[:n], []byte{'\n'})
	p.ahead, p.offset = p.ahead[n:], p.offset+n
	return p.line
}

func (p *jsonParser) value(depth int) (Node, error) {
	token, err := p.tokens.ReadToken()
	if err != nil {
		return Node{}, p.explain(err)
	}
	node := Node{Line: p.lineAt(p.tokens.InputOffset())}
	switch token.Kind() {
	case '[':
		node.Kind = List
		node.Items, err = p.rest(']', depth)
	case '{':
		node.Kind = Map
		node.Items, err = p.rest('}', depth)
	case 'n':
	default:
		node.Kind, node.Text = Scalar, token.String()
	}
	return node, err
}

// rest reads the items of a list or map, and its closing bracket.
func (p *jsonParser) rest(closing jsontext.Kind, depth int) (items []Node, err error) {
	if depth > maxDepth {
		return nil, input.At(p.line, errTooDeep)
	}
	for items = p.items[depth][:0]; p.tokens.PeekKind() != closing; {
		if p.values++; p.values > maxValues || len(items) == maxItems {
			return nil, input.At(p.line, errTooMany)
		}
		var key string
		if closing == '}' {
			if key, err = p.key(); err != nil {
				return nil, p.explain(err)
			}
		}
		item, err := p.value(depth + 1)
		if err != nil {
			return nil, err
		}
		item.Key = key
		items = append(items, item)
	}
	if _, err := p.tokens.ReadToken(); err != nil {
		return nil, p.explain(err)
	}
	if p.items[depth] = items; depth > 0 {
		items = slices.Clone(items)
	}
	return items, nil
}

func (p *jsonParser) key() (string, error) {
	quoted, err := p.tokens.ReadValue()
	if key, seen := p.keys[string(quoted)]; seen || err != nil {
		return key, err
	}
	unquoted, err := jsontext.AppendUnquote(nil, quoted)
	if len(p.keys) < 1000 && len(quoted) < 100 {
		p.keys[string(quoted)] = string(unquoted)
	}
	return string(unquoted), err
}

func (p *jsonParser) end() error {
	if _, err := p.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return input.At(p.lineAt(p.tokens.InputOffset()), errors.New("text follows the end of the JSON; remove it"))
	}
	return nil
}

func (p *jsonParser) explain(err error) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, errTooLong):
		return input.At(p.line, errTooLong)
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return input.At(p.lineAt(math.MaxInt64), errors.New("the JSON ends early; is the file cut short, or a bracket missing?"))
	case !ok:
		return err
	}
	line := p.lineAt(syntax.ByteOffset)
	switch r, size := utf8.DecodeRune(p.ahead); {
	case r == utf8.RuneError && size == 1:
		err = input.ErrEncoding
	case errors.Is(err, jsontext.ErrDuplicateName):
		err = fmt.Errorf("key %.60q is there twice; remove one", syntax.JSONPointer.LastToken())
	default:
		err = fmt.Errorf("not valid JSON: %w; check the commas, quotes and brackets near here", syntax.Err)
	}
	return input.At(line, err)
}
