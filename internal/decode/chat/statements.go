package chat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"
)

// maxBlocks bounds how deep blocks nest, and so the library's stack.
const maxBlocks = 64

// rewriter turns tags into a template that has no text of its own.
type rewriter struct {
	constants []jinja.Value
	words     []string // what is left of the tag
	err       error
}

// block is a statement whose end is still to come.
type block struct {
	at       int // its place in the output
	isLoop   bool
	assigned []string
}

func (r *rewriter) template(tags []tag) (string, error) {
	var out []string
	open := []block{{}}
	for _, t := range tags {
		r.words = t.words
		switch t.kind {
		case 0:
			if t.text != "" {
				out = append(out, "{{ __write("+r.constant(t.text)+") }}")
			}
			continue
		case '{':
			out = append(out, "{{ __write("+r.expression()+") }}")
		default:
			out = append(out, "{% "+r.statement()+" %}")
			inner := &open[len(open)-1]
			switch keyword := t.words[0]; {
			case keyword == "set" && len(t.words) > 2 && t.words[2] == ".":
				// A namespace that holds itself must be found before the library prints it.
				out = append(out, "{% if __enter()|__leave("+t.words[1]+") %}{% endif %}")
			case keyword == "set" && len(t.words) > 2:
				inner.assigned = append(inner.assigned, t.words[1])
			case keyword == "set" && len(t.words) == 2:
				open = append(open, block{assigned: t.words[1:]})
			case slices.Contains([]string{"if", "for", "macro", "generation"}, keyword):
				open = append(open, block{at: len(out) - 1, isLoop: keyword == "for"})
			case strings.HasPrefix(keyword, "end") && len(open) > 1:
				if open = open[:len(open)-1]; inner.isLoop {
					out[inner.at] = inner.resetEachTurn(out[inner.at], len(open))
				} else {
					open[len(open)-1].assigned = append(open[len(open)-1].assigned, inner.assigned...)
				}
			}
		}
		if len(r.words) > 0 {
			r.fail("%s is out of place", r.words[0])
		} else if len(open) > maxBlocks {
			r.fail("blocks nest more than %d deep", maxBlocks)
		}
		if r.err != nil {
			return "", errors.WithMessagef(r.err, "in %.80q", strings.Join(t.words, " "))
		}
	}
	return strings.Join(out, ""), nil
}

// resetEachTurn makes each turn of a loop forget what the last one set, which the library does not.
func (b *block) resetEachTurn(header string, depth int) string {
	targets, _, _ := strings.Cut(header, " in ")
	var before, after strings.Builder
	for _, name := range slices.Compact(slices.Sorted(slices.Values(b.assigned))) {
		if !slices.Contains(strings.Fields(targets), name) {
			fmt.Fprintf(&before, "{%% set __%d%s = %[2]s %%}", depth, name)
			fmt.Fprintf(&after, "{%% set %s = __%d%[1]s %%}", name, depth)
		}
	}
	return before.String() + header + after.String()
}

func (r *rewriter) statement() string {
	switch keyword := r.take(); keyword {
	case "if", "elif":
		return keyword + " " + r.expression()
	case "set":
		target := r.name()
		if r.accept(".") {
			target += "." + r.name()
		} else if len(r.words) == 0 {
			return "set " + target
		}
		return "set " + target + r.expect("=") + r.expression()
	case "for":
		targets, pair := r.name(), r.accept(",")
		if pair {
			targets += " , " + r.name()
		}
		r.expect("in")
		items := r.expressionUntil("if")
		if r.accept("if") {
			if pair {
				items = r.unsupported("a condition on a loop over pairs")
			}
			items += " if (" + r.expression() + ")"
		}
		return "for " + targets + " in " + items
	case "macro":
		name := r.name() + r.expect("(")
		return "macro " + name + r.list(")", func() string {
			parameter := r.name()
			if r.accept("=") {
				parameter += "=" + r.expression()
			}
			return parameter
		}) + ")"
	case "else", "break", "continue", "generation", "endif", "endfor", "endset", "endmacro", "endgeneration":
		return keyword
	default:
		r.fail("the statement %s is not supported", keyword)
		return ""
	}
}

// fail keeps the first error, and ends the tag so that every loop over its words ends.
func (r *rewriter) fail(format string, args ...any) {
	if r.words = nil; r.err == nil {
		r.err = errors.Errorf(format, args...)
	}
}

func (r *rewriter) peek() string {
	if len(r.words) == 0 {
		return ""
	}
	return r.words[0]
}

func (r *rewriter) take() string {
	w := r.peek()
	if w == "" {
		r.fail("the tag ends too soon")
	} else {
		r.words = r.words[1:]
	}
	return w
}

func (r *rewriter) accept(w string) bool { return r.peek() == w && r.take() == w }

func (r *rewriter) expect(w string) string {
	if !r.accept(w) {
		r.fail("%s is missing", w)
	}
	return w
}

func (r *rewriter) name() string {
	w := r.take()
	if !startsWith(w, "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ") {
		r.fail("%s is out of place", w)
	}
	return w
}

func startsWith(w, anyOf string) bool { return w != "" && strings.IndexByte(anyOf, w[0]) >= 0 }

// list reads items with commas between them, and the closer.
func (r *rewriter) list(closer string, item func() string) string {
	var items strings.Builder
	for r.err == nil && r.peek() != closer {
		if items.WriteString(item()); !r.accept(",") {
			break
		}
		items.WriteString(",")
	}
	r.expect(closer)
	return items.String()
}
