package tree

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rheostat-sched/rheostat/internal/read/input"
)

// How much a text may come to with its aliases written out: a file that is kept
// whole, and a list that is not. A value weighs valueWeight and its length.
const (
	valueWeight = 8
	maxWeight   = maxValues * valueWeight
	listWeight  = 4 << 30
)

// ParseYAML reads one YAML document, following its aliases and merge keys. An
// empty one is null.
func ParseYAML(data []byte) (root Node, err error) {
	if checkSize(data) != nil && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) {
		if root, err := ParseJSON(data); err == nil {
			return root, nil
		}
	}
	err = eachDocument(whole(data), maxWeight, func(node Node) error {
		root = node
		return nil
	})
	return root, err
}

// EachYAML calls visit with each item of a YAML list, holding only a few at a time.
func EachYAML(data []byte, visit func(Node) error) error {
	return eachDocument(byItem(data), listWeight, func(list Node) error {
		err := list.Want(List)
		for i := 0; err == nil && i < len(list.Items); i++ {
			err = visit(list.Items[i])
		}
		return err
	})
}

func eachDocument(text *splitter, weight int64, visit func(Node) error) error {
	data, documents := text.rest, yaml.NewDecoder(text)
	c := converter{anchors: map[*yaml.Node]anchor{}, weightLeft: weight}
	for {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case text.err != nil:
			return text.err
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return yamlError(err, data, text.fileLine)
		case document.Content[0].Tag == "!!null":
			continue
		case c.documents > len(text.starts):
			return input.At(text.fileLine(document.Line), errors.New("a second YAML document starts here; remove the ---"))
		}
		node, err := c.convert(document.Content[0], 0)
		if err == nil {
			err = visit(node)
		}
		if c.documents++; err != nil {
			return err
		}
	}
}

// checkSize counts the marks that can bring in a value, before any is parsed.
func checkSize(document []byte) error {
	marks := 0
	for _, mark := range []byte(",:-[{?#") {
		marks += bytes.Count(document, []byte{mark})
	}
	if marks > maxYAMLMarks {
		return fmt.Errorf("past the limit of about %d values in a YAML file, or in one task of it; use JSON", maxYAMLMarks)
	}
	return nil
}

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxProblem matches the messages that have a line, unless it is the first.
var syntaxProblem = regexp.MustCompile(`^found |not find |not allowed in this context`)

// falseSpace matches a no-break space where YAML needs a real one, as in text that
// was pasted from a page.
var falseSpace = regexp.MustCompile(`(?m)(?:^[ -]*|:)\x{a0}`)

func yamlError(err error, data []byte, fileLine func(int) int) error {
	if at := falseSpace.FindIndex(data); at != nil {
		return input.At(1+bytes.Count(data[:at[0]], []byte("\n")), errors.New("not valid YAML: this line has a no-break space; type its spaces again"))
	}
	parts := yamlMessage.FindStringSubmatch(err.Error())
	if strings.Contains(parts[2], "UTF-8") {
		return input.ErrEncoding
	}
	line, _ := strconv.Atoi(parts[1])
	if line == 0 && syntaxProblem.MatchString(parts[2]) {
		line = 1
	}
	problem := strings.Replace(parts[2], "found unexpected document indicator", "a quotation mark is not closed", 1)
	return input.At(fileLine(line), fmt.Errorf(
		"not valid YAML: %s; check the indentation (spaces, not tabs), brackets and quotes near here", problem))
}

type converter struct {
	anchors map[*yaml.Node]anchor
	// weightLeft stops a small file from unfolding into a vast one, as an alias
	// counts as all that it stands for.
	weightLeft int64
	// documents have gone before, and the joint after each has added a line.
	documents int
}

type anchor struct {
	node   Node
	weight int64
}

func (c *converter) line(y *yaml.Node) int { return y.Line - c.documents }

func (c *converter) convert(y *yaml.Node, depth int) (node Node, err error) {
	line := c.line(y)
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	known, seen := c.anchors[y]
	before := c.weightLeft
	// Text may be split at its commas later.
	c.weightLeft -= max(known.weight, int64(len(y.Value)+valueWeight*(1+strings.Count(y.Value, ","))))
	switch {
	case depth > maxDepth:
		return Node{}, input.At(line, errTooDeep)
	case c.weightLeft < 0:
		return Node{}, input.At(line, errors.New("aliases repeat this value too often; write the values out"))
	case seen:
		return known.node, nil
	case y.Kind == yaml.SequenceNode:
		node, err = c.list(y, depth)
	case y.Kind == yaml.MappingNode:
		node, err = c.mapping(y, depth)
	case y.Kind == yaml.ScalarNode && y.Tag != "!!null":
		node = Text(y.Value)
	}
	node.Line = line
	if y.Anchor != "" {
		c.anchors[y], y.Content = anchor{node, before - c.weightLeft}, nil
	}
	return node, err
}

func (c *converter) list(y *yaml.Node, depth int) (node Node, err error) {
	node = Node{Kind: List, Items: make([]Node, len(y.Content))}
	for i := 0; i < len(y.Content) && err == nil; i++ {
		node.Items[i], err = c.convert(y.Content[i], depth+1)
	}
	return node, err
}

func (c *converter) mapping(y *yaml.Node, depth int) (Node, error) {
	node := Node{Kind: Map, Items: make([]Node, 0, len(y.Content)/2)}
	taken := map[string]bool{}
	var merged []Node
	for i := 0; i < len(y.Content); i += 2 {
		key := y.Content[i]
		c.weightLeft -= int64(len(key.Value))
		item, err := c.convert(y.Content[i+1], depth+1)
		switch {
		case err != nil:
			return Node{}, err
		case key.Kind != yaml.ScalarNode:
			return Node{}, input.At(c.line(key), errors.New("a key must be plain text"))
		case key.Tag == "!!merge" && item.Kind == List:
			merged = append(merged, item.Items...)
		case key.Tag == "!!merge":
			merged = append(merged, item)
		case taken[key.Value]:
			return Node{}, input.At(c.line(key), fmt.Errorf("key %.60q is there twice; remove one", key.Value))
		default:
			item.Key, item.Line, taken[key.Value] = key.Value, c.line(key), true
			node.Items = append(node.Items, item)
		}
	}
	for _, source := range merged {
		if err := source.Want(Map); err != nil {
			return Node{}, err
		}
		for _, item := range source.Items {
			if !taken[item.Key] {
				taken[item.Key] = true
				node.Items = append(node.Items, item)
			}
		}
	}
	return node, nil
}
