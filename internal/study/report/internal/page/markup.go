package page

import (
	"html"
	"strings"
)

// markup is HTML that is safe to write. A string becomes markup through [text].
//
// html/template is not used because it calls methods by name, which makes the
// linker keep every method in the program and the node agent megabytes larger.
type markup string

func text(s string) markup { return markup(html.EscapeString(s)) }

// element returns an element from its opening tag, such as `p class="kind"`, and its content.
func element(tag markup, content ...markup) markup {
	name, _, _ := strings.Cut(string(tag), " ")
	return "<" + tag + ">" + join(content...) + "</" + markup(name) + ">"
}

// optional is like [element], but is nothing if there is no content.
func optional(tag, content markup) markup {
	if content == "" {
		return ""
	}
	return element(tag, content)
}

func attribute(name markup, value string) markup { return " " + name + `="` + text(value) + `"` }

// class returns a class attribute if a condition holds.
func class(name string, condition bool) markup {
	if !condition {
		return ""
	}
	return attribute("class", name)
}

// each renders items, one to a line.
func each[T any](items []T, render func(T) markup) markup {
	parts := make([]markup, len(items))
	for i, item := range items {
		parts[i] = render(item) + "\n"
	}
	return join(parts...)
}

// texts puts each string in an element of its own.
func texts(tag markup, items []string) markup {
	return each(items, func(s string) markup { return element(tag, text(s)) })
}

func join(parts ...markup) markup {
	var all strings.Builder
	for _, part := range parts {
		all.WriteString(string(part))
	}
	return markup(all.String())
}
