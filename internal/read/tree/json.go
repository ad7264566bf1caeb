package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// ParseJSON reads one JSON value.
func ParseJSON(data []byte) (Node, error) {
	p := newJSONParser(data)
	node, err := p.value(0)
	if err != nil {
		return Node{}, err
	}
	return node, p.end()
}

// EachJSON calls visit with each item of a JSON list, holding only one at a
// time. visit must not keep the node's Items.
func EachJSON(data []byte, visit func(Node) error) error {
	p := newJSONParser(data)
	if token, err := p.tokens.ReadToken(); err != nil {
		return p.explain(err)
	} else if token.Kind() != '[' {
		return input.At(p.lineAt(p.tokens.InputOffset()), errors.New("expected a list; put the entries between [ and ]"))
	}
	for p.tokens.PeekKind() != ']' {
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
	data   []byte
	tokens *jsontext.Decoder
	// line is that of the byte at offset.
	line   int
	offset int64
	// items has a reused buffer for each depth, and keys each short key once.
	items [maxDepth + 1][]Node
	keys  map[string]string
}

func newJSONParser(data []byte) *jsonParser {
	return &jsonParser{data: data, tokens: jsontext.NewDecoder(bytes.NewBuffer(data)), line: 1, keys: map[string]string{}}
}

func (p *jsonParser) lineAt(offset int64) int {
	if offset > p.offset {
		p.line += bytes.Count(p.data[p.offset:offset], []byte{'\n'})
		p.offset = offset
	}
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
	if len(p.keys) < 1000 {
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
	case !ok || errors.Is(err, io.ErrUnexpectedEOF):
		return input.At(p.lineAt(int64(len(p.data))), errors.New("the JSON ends early; is the file cut short, or a bracket missing?"))
	case !utf8.Valid(p.data):
		err = input.ErrEncoding
	case errors.Is(err, jsontext.ErrDuplicateName):
		err = fmt.Errorf("key %.60q is there twice; remove one", syntax.JSONPointer.LastToken())
	default:
		err = fmt.Errorf("not valid JSON: %w; check the commas, quotes and brackets near here", syntax.Err)
	}
	return input.At(p.lineAt(syntax.ByteOffset), err)
}
