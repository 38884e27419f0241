package jinja

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
)

// substitute replaces each match of a pattern. The groups of a match that took no part in it are empty.
func (r *run) substitute(t Text, pattern *regexp.Regexp, replacement func(groups []Text) Text) Text {
	b := r.builder()
	for {
		at := pattern.FindStringSubmatchIndex(t.s)
		if at == nil {
			b.add(t)
			return b.text()
		}
		groups := make([]Text, len(at)/2)
		for i := range groups {
			groups[i] = t.cut(max(at[2*i], 0), max(at[2*i+1], 0))
		}
		b.add(t.cut(0, at[0]), replacement(groups))
		t = t.from(at[1])
	}
}

// layout is how a value is written into a format.
type layout struct {
	verb, precision string // The precision starts with its dot.
	fill            Text
	align           byte // '<', '>', '^', or '=' to pad after the sign
	width           int
}

// atoi reads a width or a precision, which the patterns keep to six digits. No digits are 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func (r *run) layOut(v Value, l layout) Text {
	digits := atoi(strings.TrimPrefix(l.precision, "."))
	var t Text
	switch {
	case l.verb == "s" && l.precision == "":
		t = asText(v)
	case l.verb == "s":
		t = asText(v).chars(0, digits)
	case l.verb == "d" && l.precision == "":
		t = Own(strconv.Itoa(integer(v)))
	case l.verb == "f" && l.precision == "":
		t = Own(strconv.FormatFloat(float(v), 'f', 6, 64))
	case l.verb == "f":
		t = Own(strconv.FormatFloat(float(v), 'f', digits, 64))
	default:
		unsupported("the format %q", l.precision+l.verb)
	}
	return r.pad(t, l)
}

func (r *run) pad(t Text, l layout) Text {
	missing := max(l.width, t.length()) - t.length()
	var sign Text
	left := missing
	switch {
	case l.align == '<':
		left = 0
	case l.align == '^':
		left = missing / 2
	case l.align == '=' && strings.IndexAny(t.s, "+-") == 0:
		sign, t = t.first()
	}
	return r.concat(sign, r.repeat(l.fill, left), t, r.repeat(l.fill, missing-left))
}

var percentField = regexp.MustCompile(`(?s)%(\([^()]*\))?([-0]*)(\d{0,6})(\.\d{0,6})?(.?)`)

// percent is format % operand.
func (r *run) percent(format Text, operand Value) Text {
	args := []Value{operand}
	if s, ok := operand.(*sequence); ok && s.kind == tupleKind {
		args = s.items
	}
	result := r.substitute(format, percentField, func(g []Text) Text {
		key, flags := g[1].s, g[2].s
		var v Value
		switch {
		case g[0].s == "%%":
			return g[5]
		case key != "":
			v, args = mustGet(asDict(operand), key[1:len(key)-1]), nil
		case len(args) == 0:
			fail("the format has more fields than arguments")
		default:
			v, args = args[0], args[1:]
		}
		l := layout{verb: g[5].s, precision: g[4].s, fill: Own(" "), align: '>', width: atoi(g[3].s)}
		switch l.verb {
		case "s":
			v = r.str(v)
		case "r":
			v, l.verb = r.repr(v), "s"
		case "d", "i":
			l.verb = "d"
			if f, ok := v.(float64); ok {
				v = truncate(f)
			}
		}
		if strings.Contains(flags, "-") {
			l.align = '<'
		} else if flags != "" && l.verb != "s" {
			l.fill, l.align = Own("0"), '='
		}
		return r.layOut(v, l)
	})
	if len(args) > 0 && !is[*Dict](operand) {
		fail("the format has fewer fields than arguments")
	}
	return result
}

func mustGet(d *Dict, name string) Value {
	v, ok := d.get(name)
	if !ok {
		fail("the format's field %.40q has no value", name)
	}
	return v
}

func formatFilter(c call) Value {
	if len(c.named.entries) > 0 && len(c.args) == 0 {
		return c.percent(c.softStr(c.self), &c.named)
	}
	return c.percent(c.softStr(c.self), tuple(c.rest(0)...))
}

var (
	braceField = regexp.MustCompile(`\{\{|\}\}|\{(\w*)(![rs])?(?::([^{}]*))?\}|[{}]`)
	braceSpec  = regexp.MustCompile(`(?s)^(?:(.?)([<>^]))?(0?)(\d{0,6})(\.\d{1,6})?([sdf]?)$`)
)

// formatMethod is str.format.
func formatMethod(c call) Value {
	counted, numbered := 0, false
	return c.substitute(asText(c.self), braceField, func(g []Text) Text {
		switch g[0].s {
		case "{{", "}}":
			return g[0].from(1)
		case "{", "}":
			unsupported("a field of this format")
		}
		index, err := strconv.Atoi(cmp.Or(g[1].s, strconv.Itoa(counted)))
		if g[1].s == "" {
			counted++
		} else if err == nil {
			numbered = true
		}
		var v Value
		switch {
		case err != nil:
			v = mustGet(&c.named, g[1].s)
		case index >= len(c.args) || numbered && counted > 0:
			fail("the format's field %d has no value", index)
		default:
			v = c.args[index]
		}
		if g[2].s == "!r" {
			v = c.repr(v)
		} else if g[2].s == "!s" || g[3].s == "" {
			v = c.str(v)
		}
		return c.layOut(v, braceLayout(g[3], v))
	})
}

func braceLayout(spec Text, v Value) layout {
	g := braceSpec.FindStringSubmatch(spec.s)
	if g == nil {
		unsupported("the format %.40q", spec.s)
	}
	l := layout{verb: g[6], precision: g[5], fill: Own(" "), align: '>', width: atoi(g[4])}
	if g[3] != "" {
		l.fill, l.align = Own("0"), '='
	}
	if is[Text](v) {
		l.verb, l.align = cmp.Or(l.verb, "s"), '<'
	} else if isInteger(v) {
		l.verb = cmp.Or(l.verb, "d")
	}
	if g[1] != "" {
		l.fill, _ = spec.first()
	}
	if g[2] != "" {
		l.align = g[2][0]
	}
	return l
}

// justified reads the arguments (width, fill).
func justified(c call, align byte) layout {
	a := c.bind(params{{"", required{}}, {"", Own(" ")}})
	if asText(a[1]).length() != 1 {
		fail("the fill must be one character")
	}
	return layout{width: integer(a[0]), fill: asText(a[1]), align: align}
}

func justifier(align byte) function {
	return func(c call) Value { return c.pad(asText(c.self), justified(c, align)) }
}

// center differs from the format ^, in that an odd width has its odd fill on the left.
func center(c call) Value {
	l := justified(c, '^')
	t := asText(c.self)
	if l.width%2 == 1 && t.length()%2 == 0 {
		t = c.concat(l.fill, t)
	}
	if t.length() > l.width {
		return c.self
	}
	return c.pad(t, l)
}

func zeroFill(c call) Value {
	return c.pad(asText(c.self), layout{width: integer(c.only()), fill: Own("0"), align: '='})
}
