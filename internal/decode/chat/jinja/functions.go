package jinja

import (
	"regexp"
	"time"
)

// globals are the functions that every template has.
var globals = map[string]function{
	"range":           numbers,
	"dict":            func(c call) Value { return newDict(c) },
	"namespace":       func(c call) Value { return &namespace{newDict(c)} },
	"raise_exception": raiseException,
	"strftime_now":    strftimeNow,
	"cycler":          lackingFunction("cycler"),
	"joiner":          lackingFunction("joiner"),
	"lipsum":          lackingFunction("lipsum"),
}

func lackingFunction(name string) function {
	return func(call) Value {
		unsupported("the function %s", name)
		return nil
	}
}

func numbers(c call) Value {
	a := c.bind(params{{"", required{}}, {"", omitted{}}, {"", 1}})
	if is[omitted](a[1]) {
		a = []Value{0, a[0], 1}
	}
	start, stop, step := integer(a[0]), integer(a[1]), integer(a[2])
	if step == 0 {
		fail("a range's step is zero")
	}
	count := max(-wholeArithmetic("//", wholeArithmetic("-", start, stop), step), 0)
	if count > maxRange {
		fail("it makes a range of more than %d numbers", maxRange)
	}
	c.grow(0, count, itemBytes)
	items := make([]Value, count)
	for i := range items {
		items[i] = start + i*step
	}
	return &sequence{rangeKind, items}
}

// newDict takes a dict or a list of pairs, and then named arguments.
func newDict(c call) *Dict {
	pairs := call{args: c.args}.bind(params{{"", List()}})[0]
	mustBeDefined(pairs)
	if d, ok := pairs.(*Dict); ok {
		pairs = c.view(d, itemsKind)
	}
	c.grow(0, 1, objectBytes)
	d := &Dict{}
	for pair := range c.iterate(pairs).all {
		items := c.collect(pair)
		if len(items) != 2 {
			fail("a dict is made from pairs")
		}
		d.put(items[0], items[1])
	}
	d.Update(&c.named)
	return d
}

func raiseException(c call) Value {
	panic(Refusal(c.str(c.bind(params{{"message", required{}}})[0]).s))
}

var (
	directive = regexp.MustCompile(`(?s)%-?.?`)
	layouts   = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan", "%d": "02", "%-d": "2", "%e": "_2", "%j": "002",
		"%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%-I": "3", "%p": "PM", "%M": "04", "%S": "05",
		"%F": time.DateOnly, "%T": time.TimeOnly, "%R": "15:04", "%D": "01/02/06", "%Z": "", "%z": "", "%%": "%",
	}
)

func strftimeNow(c call) Value {
	now := time.Now()
	return c.substitute(asText(c.bind(params{{"format", required{}}})[0]), directive, func(g []Text) Text {
		layout, ok := layouts[g[0].s]
		if !ok {
			unsupported("the time format %q", g[0].s)
		}
		return g[0].becomes(0, now.Format(layout))
	})
}
