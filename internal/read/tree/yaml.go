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

// ParseYAML reads one YAML document, following its aliases and merge keys. An
// empty one is null.
func ParseYAML(data []byte) (Node, error) {
	var root yaml.Node
	documents := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			c := converter{anchors: map[*yaml.Node]anchor{}, budget: 100_000 + 10*len(data)}
			return c.convert(&root, 0)
		case err != nil:
			return Node{}, yamlError(err, data)
		case document.Content[0].Tag == "!!null":
		case root.Kind != 0:
			return Node{}, input.At(document.Line, errors.New("a second YAML document starts here; remove the ---"))
		default:
			root = *document.Content[0]
		}
	}
}

var yamlMessage = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// syntaxProblem matches the messages that have a line, unless it is the first.
var syntaxProblem = regexp.MustCompile(`^found |not find |not allowed in this context`)

// falseSpace matches a no-break space where YAML needs a real one, as in text that
// was pasted from a page.
var falseSpace = regexp.MustCompile(`(?m)(?:^[ -]*|:)\x{a0}`)

func yamlError(err error, data []byte) error {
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
	return input.At(line, fmt.Errorf(
		"not valid YAML: %s; check the indentation (spaces, not tabs), brackets and quotes near here", parts[2]))
}

type converter struct {
	anchors map[*yaml.Node]anchor
	// budget is how many more values there may be. An alias counts as all that it
	// stands for, which stops a small file from unfolding into a vast one.
	budget int
}

type anchor struct {
	node Node
	size int
}

func (c *converter) convert(y *yaml.Node, depth int) (node Node, err error) {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	known, seen := c.anchors[y]
	before := c.budget
	c.budget -= max(known.size, 1)
	switch {
	case depth > maxDepth:
		return Node{}, input.At(y.Line, errTooDeep)
	case c.budget < 0:
		return Node{}, input.At(y.Line, errors.New("aliases repeat this value too often; write the values out"))
	case seen:
		return known.node, nil
	case y.Kind == yaml.SequenceNode:
		node, err = c.list(y, depth)
	case y.Kind == yaml.MappingNode:
		node, err = c.mapping(y, depth)
	case y.Kind == yaml.ScalarNode && y.Tag != "!!null":
		node = Text(y.Value)
	}
	node.Line = y.Line
	if y.Anchor != "" {
		c.anchors[y] = anchor{node, before - c.budget}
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
		item, err := c.convert(y.Content[i+1], depth+1)
		switch {
		case err != nil:
			return Node{}, err
		case key.Kind != yaml.ScalarNode:
			return Node{}, input.At(key.Line, errors.New("a key must be plain text"))
		case key.Tag == "!!merge" && item.Kind == List:
			merged = append(merged, item.Items...)
		case key.Tag == "!!merge":
			merged = append(merged, item)
		case taken[key.Value]:
			return Node{}, input.At(key.Line, fmt.Errorf("key %.60q is there twice; remove one", key.Value))
		default:
			item.Key, item.Line, taken[key.Value] = key.Value, key.Line, true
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
