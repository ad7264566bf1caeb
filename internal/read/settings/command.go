package settings

import (
	"fmt"
	"strings"

	"github.com/rheostat-sched/rheostat/internal/read/tree"
)

// command returns a program and its arguments. No shell will read them, so plain words
// that count on one are refused.
func command(node tree.Node, dir string) (words []string, err error) {
	if node.Kind == tree.Scalar && !strings.HasPrefix(strings.TrimSpace(node.Text), "[") {
		if i := strings.IndexAny(node.Text, "\"'`$|&;<>\\"); i >= 0 {
			return nil, fmt.Errorf("it has %c, but no shell runs it; write a list, as in [program, an argument], or a script", node.Text[i])
		}
		words = append(words, strings.Fields(node.Text)...)
	} else if node, err = node.As(tree.List); err != nil {
		return nil, err
	}
	for _, item := range node.Items {
		if err := item.Want(tree.Scalar); err != nil {
			return nil, fmt.Errorf("%w; put an argument with braces in quotes", err)
		}
		words = append(words, item.Text)
	}
	if len(words) > 0 && strings.Contains(words[0], "/") {
		words[0], err = absolute(words[0], dir)
	}
	return words, err
}
