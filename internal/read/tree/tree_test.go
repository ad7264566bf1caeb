package tree

import (
	"fmt"
	"strings"
	"testing"
)

func show(n Node, err error) string {
	if err != nil {
		return err.Error()
	}
	var items []string
	for _, item := range n.Items {
		items = append(items, show(item, nil))
	}
	return fmt.Sprintf("%s@%d(%s%s)", n.Key, n.Line, n.Text, strings.Join(items, " "))
}

func TestBothFormatsKeepOrderCaseTextAndLines(t *testing.T) {
	const text = "{\"Z\": 1.50,\n\t\"a\": [true, null,\n{\"é\": \"x\\ny\"}]}"
	const want = "@1(Z@1(1.50) a@2(@2(true) @2() @3(é@3(x\ny))))"
	for name, parse := range map[string]func([]byte) (Node, error){"JSON": ParseJSON, "YAML": ParseYAML} {
		if got := show(parse([]byte(text))); got != want {
			t.Errorf("%s: got %q; want %q", name, got, want)
		}
	}
}

func TestYAML(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := range 12 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 8))
	}
	for text, want := range map[string]string{
		"- &a {x: 1, y: 2}\n- {<<: *a, y: 3}": "@2(y@2(3) x@1(1))",
		"---\na: 007\n---\n":                  "a@2(007)",
		"a: 1\n---\nb: 2":                     "line 2: a second YAML document",
		"a: 1\na: 2":                          `line 2: key "a" is there twice`,
		"a:\n\tb: 1":                          "line 2: not valid YAML",
		"&a [*a]":                             "nested more than",
		bomb:                                  "aliases repeat",
	} {
		if got := show(ParseYAML([]byte(text))); !strings.Contains(got, want) {
			t.Errorf("%q gave %.200q; want %q in it", text, got, want)
		}
	}
}

func eachYAML(text string) string {
	var list Node
	err := EachYAML([]byte(text), func(item Node) error {
		list.Items = append(list.Items, item)
		return nil
	})
	return show(list, err)
}

// Reading a list whole is the oracle.
func TestAListIsTheSameAnItemAtATime(t *testing.T) {
	const flowItems = "{a: 'it''s ], {', \"b\":\"\\\"],\", c: it's, d: &x \"}, \"}, # don't ],\n [1, *x, e:f],\n"
	for _, text := range []string{
		"# jobs\n---\n- &a {x: 1}\n\n# more\n-\n  <<: *a\n  y: |+\n    - no item\n\n- - 1\n  - 2\n-\n...\n",
		"  - a: 1\n    b:\n    - 2\n  - &n 3\n  - *n\n---\n",
		"- a",
		"[a, b]",
		"# jobs\n[" + strings.Repeat(flowItems, 3000) + "]\n",
	} {
		list, err := ParseYAML([]byte(text))
		if list.Line = 0; err != nil || eachYAML(text) != show(list, nil) {
			t.Errorf("%.80q gave %.300q; want %.300q", text, eachYAML(text), show(list, err))
		}
	}
}

func TestMistakesInAListKeepTheirLines(t *testing.T) {
	for text, want := range map[string]string{
		"- a\n- b\n- {c: 1, c: 2}":                      `line 3: key "c" is there twice`,
		"- a\n- b\n- @":                                 "line 3: not valid YAML",
		"- a\n- b\n---\n- c\n- d":                       "line 3: a second YAML document",
		"- a\n- cmd: 'x\n- cmd: y\n- cmd: z'":           "line 2: not valid YAML: a quotation mark is not closed",
		"- a\n- [" + strings.Repeat("1,", maxYAMLMarks): "line 2: past the limit",
		"a: 1": "expected a list",
	} {
		if got := eachYAML(text); !strings.Contains(got, want) {
			t.Errorf("%.80q gave %.200q; want %q in it", text, got, want)
		}
	}
}

func TestBrokenJSON(t *testing.T) {
	for text, want := range map[string]string{
		"[1,\n2,\n]":              "not valid JSON",
		"[1,\n{\"a\": 1":          "line 2: the JSON ends early",
		"[\n{\"a\":1,\n\"a\":2}]": `line 3: key "a" is there twice`,
		"[]\n[]":                  "line 2: text follows",
		"{}":                      "expected a list",
		"[\"\xe9\"]":              "not UTF-8",
		strings.Repeat("[", 1e5):  "nested more than",
	} {
		err := EachJSON(strings.NewReader(text), func(Node) error { return nil })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q gave %v; want %q in it", text, err, want)
		}
	}
}

func TestListsAndMapsOnOneLine(t *testing.T) {
	for _, c := range []struct {
		kind       Kind
		text, want string
	}{
		{List, "n[1,3], b", "@0(@0(n[1,3]) @0(b))"},
		{List, "[a, b]", "@0(@0(a) @0(b))"},
		{Map, "A=1, b=x=y", "@0(A@0(1) b@0(x=y))"},
		{Map, "{A: 1}", "@0(A@0(1))"},
		{Map, "A", "write it like A=1"},
	} {
		if got := show(Text(c.text).As(c.kind)); !strings.Contains(got, c.want) {
			t.Errorf("%q gave %q; want %q", c.text, got, c.want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`[{"a": [1, {"b": null}]}]`)
	f.Add("- &a {x: 1}\n- {<<: [*a]}")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParseYAML([]byte(text))
		_, _ = Text(text).As(Map)
		whole, wholeErr := ParseJSON([]byte(text))
		streamed := 0
		err := EachJSON(strings.NewReader(text), func(Node) error { streamed++; return nil })
		if wholeErr == nil && whole.Kind == List && (err != nil || streamed != len(whole.Items)) {
			t.Errorf("%q has %d items, but streams %d: %v", text, len(whole.Items), streamed, err)
		}
	})
}
