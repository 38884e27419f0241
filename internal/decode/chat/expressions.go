package chat

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ardanlabs/jinja"
)

// The library keeps the precedence of these, so they are copied as they stand.
var operators = []string{"+", "-", "~", "==", "!=", "<", ">", "<=", ">=", "in", "not", "and", "or", "if", "else"}

func (r *rewriter) expression() string { return r.expressionUntil("") }

func (r *rewriter) expressionUntil(stop string) string {
	var out strings.Builder
	for {
		for r.accept("not") {
			out.WriteString("not ")
		}
		out.WriteString(r.product())
		if r.peek() == stop || !slices.Contains(operators, r.peek()) {
			return out.String()
		}
		operator := r.take()
		if operator == "not" {
			operator += " " + r.expect("in")
		}
		out.WriteString(" " + operator + " ")
	}
}

func (r *rewriter) product() string {
	left := r.operand()
	for {
		switch {
		case r.accept("*"):
			left = counted(left + "|__times(" + r.operand() + ")")
		case r.accept("%"):
			left = "(" + left + "|__number % " + r.operand() + ")"
		case r.peek() == "/" || r.peek() == "//":
			left = "(" + left + r.take() + r.operand() + ")"
		default:
			return left
		}
	}
}

// counted has no comma, at which the library would cut a macro's default value.
func counted(value string) string { return "(__enter()|__leave(" + value + "))" }

// operand reads a value with its attributes, items, calls, filters and tests.
func (r *rewriter) operand() string {
	if r.peek() == "-" || r.peek() == "+" {
		return "(" + r.take() + r.operand() + ")"
	}
	value := r.atom()
	for {
		switch {
		case r.accept("."):
			if startsWith(r.peek(), digits) {
				value += "[" + r.take() + "]"
			} else if name := r.name(); !r.accept("(") {
				value += "." + name
			} else {
				value = r.call(value, ".", name, r.arguments())
			}
		case r.accept("|"):
			name, args := r.name(), ""
			if r.accept("(") {
				args = r.arguments()
			}
			value = r.call(value, "|", name, args)
		case r.accept("("):
			value = counted(value + "(" + r.arguments() + ")")
		case r.accept("["):
			value += "[" + r.subscript() + "]"
		case r.accept("is"):
			value = "(" + value + " is " + r.test() + ")"
		default:
			return counted(value)
		}
	}
}

const digits, quotes = "0123456789", `'"`

func (r *rewriter) atom() string {
	switch {
	case startsWith(r.peek(), quotes):
		var text strings.Builder
		for startsWith(r.peek(), quotes) {
			text.WriteString(unquote(r.take()))
		}
		return r.constant(text.String())
	case startsWith(r.peek(), digits):
		return r.take()
	case r.accept("("):
		return "(" + r.list(")", r.expression) + ")"
	case r.accept("["):
		return "[" + r.list("]", r.expression) + "]"
	case r.accept("{"):
		return "{ " + r.list("}", func() string { return r.expression() + r.expect(":") + r.expression() }) + " }"
	}
	return r.name()
}

func (r *rewriter) arguments() string {
	return r.list(")", func() string {
		if len(r.words) > 1 && r.words[1] == "=" {
			return r.name() + r.take() + r.expression()
		}
		return r.expression()
	})
}

// call applies a method or a filter, as the mark says.
func (r *rewriter) call(value, mark, name, args string) string {
	switch mark + name {
	case ".append", ".insert", ".pop", ".update", "|batch":
		return r.unsupported(name) // Python's sandbox forbids the methods too.
	case ".strip", ".lstrip", ".rstrip", ".split", ".startswith", ".endswith", "|trim", "|string":
		return counted(value + "|__" + name + "(" + args + ")")
	case ".replace", ".format", "|replace", "|join", "|indent", "|tojson":
		// The arguments are computed twice, so nesting such calls doubles the template.
		if len(args) > maxSourceBytes/16 {
			r.fail("the arguments of %s are too long", name)
			return ""
		}
		value += "|__grows(" + args + ")"
	case "|map":
		if !strings.HasPrefix(args, "attribute=") {
			return r.unsupported("map with a filter")
		}
	}
	return counted(value + mark + name + "(" + args + ")")
}

// unsupported fails only if it is reached, as most of a template is for tools, which we do not pass.
func (r *rewriter) unsupported(what string) string { return "__unsupported(" + r.constant(what) + ")" }

func (r *rewriter) subscript() string {
	var parts []string
	for more := true; more; more = r.accept(":") {
		part := ""
		if r.peek() != ":" && r.peek() != "]" {
			part = r.expression()
		}
		parts = append(parts, part)
	}
	r.expect("]")
	for i, part := range parts {
		if len(parts) > 1 && part != "" {
			parts[i] = "__index(" + part + ")"
		}
	}
	return strings.Join(parts, ":")
}

func (r *rewriter) test() (test string) {
	if r.accept("not") {
		test = "not "
	}
	// In Python, strings and dicts are sequences too.
	test += strings.Replace(r.name(), "sequence", "iterable", 1)
	if r.accept("(") {
		return test + "(" + r.arguments() + ")"
	} else if startsWith(r.peek(), quotes+digits+"[") || slices.Contains([]string{"true", "false", "none"}, strings.ToLower(r.peek())) {
		return test + "(" + r.atom() + ")"
	}
	return test
}

func (r *rewriter) constant(text string) string {
	r.constants = append(r.constants, jinja.NewString(text))
	return fmt.Sprintf("__constants[%d]", len(r.constants)-1)
}

var escape = regexp.MustCompile(`(?s)\\(x..|u....|U........|[0-7]{1,3}|.)`)

// unquote reads a string as Python does.
func unquote(literal string) string {
	return escape.ReplaceAllStringFunc(literal[1:len(literal)-1], func(s string) string {
		if code, err := strconv.ParseUint(s[1:], 8, 16); err == nil {
			return string(rune(code))
		} else if c, _, _, err := strconv.UnquoteChar(s, s[1]); err == nil {
			return string(c)
		} else if s == "\\\n" {
			return ""
		}
		return s
	})
}
