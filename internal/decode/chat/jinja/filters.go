package jinja

import (
	"regexp"
	"strings"
)

// filters is set by init, since map can reach it again.
var filters map[string]function

func init() {
	filters = map[string]function{
		"default": orDefault, "d": orDefault, "length": lengthFilter, "count": lengthFilter,
		"abs": abs, "int": toInt, "float": toFloat, "round": round,

		"string": toString, "tojson": toJSON, "format": formatFilter, "replace": replaceFilter, "indent": indent,
		"trim": trim, "center": centerFilter, "truncate": truncateFilter, "wordcount": wordCount,
		"upper": onString((*run).upper), "lower": onString((*run).lower),
		"capitalize": onString((*run).capitalize), "title": onString((*run).titleWords),
		"escape": escapeFilter, "e": escapeFilter, "safe": func(c call) Value { return markup{c.str(c.alone())} },

		"list": func(c call) Value { return List(c.collect(c.alone())...) }, "items": items,
		"first": first, "last": last, "reverse": reverse, "join": joinFilter, "sum": sum, "batch": batch,
		"map": mapFilter, "select": selector(true), "reject": selector(false),
		"selectattr": attributeSelector(true), "rejectattr": attributeSelector(false),
		"sort": sortFilter, "dictsort": dictSort, "unique": unique, "min": extreme("<"), "max": extreme(">"),
	}
}

func applyFilter(name string, c call) Value {
	f, ok := filters[name]
	if !ok {
		unsupported("the filter %.40s", name)
	}
	return f(c)
}

func orDefault(c call) Value {
	a := c.bind(params{{"default_value", Text{}}, {"boolean", false}})
	if is[undefined](c.self) || truth(a[1]) && !truth(c.self) {
		return a[0]
	}
	return c.self
}

func lengthFilter(c call) Value { return length(c.alone()) }

// softStr is str for the filters in which Python would keep markup as markup.
func (r *run) softStr(v Value) Text {
	if is[markup](v) {
		unsupported("this filter after safe or escape")
	}
	return r.str(v)
}

func toString(c call) Value {
	if is[markup](c.alone()) {
		return c.self
	}
	return c.str(c.self)
}

func escapeFilter(c call) Value { return c.escape(c.alone()) }

func onString(change func(*run, Text) Text) function {
	return func(c call) Value { return change(c.run, c.softStr(c.alone())) }
}

func trim(c call) Value {
	return stringMethods["strip"](call{run: c.run, self: c.softStr(c.self), args: c.bind(params{{"chars", nil}})})
}

func centerFilter(c call) Value {
	return center(call{run: c.run, self: c.softStr(c.self), args: c.bind(params{{"width", 80}})})
}

func replaceFilter(c call) Value {
	a := c.bind(params{{"old", required{}}, {"new", required{}}, {"count", nil}})
	count := -1
	if a[2] != nil {
		count = integer(a[2])
	}
	return c.replace(c.str(c.self), c.str(a[0]).s, c.str(a[1]), count)
}

func indent(c call) Value {
	a := c.bind(params{{"width", 4}, {"first", false}, {"blank", false}})
	margin, b := c.indentation(a[0]), c.builder()
	for i, line := range c.lines(c.concat(asText(c.self), Own("\n")), false) {
		if i > 0 {
			b.write("\n")
		}
		if i == 0 && truth(a[1]) || i > 0 && (truth(line) || truth(a[2])) {
			b.add(margin)
		}
		b.add(asText(line))
	}
	return b.text()
}

func truncateFilter(c call) Value {
	a := c.bind(params{{"length", 255}, {"killwords", false}, {"end", Own("...")}, {"leeway", 5}})
	t, most, end, leeway := asText(c.self), integer(a[0]), asText(a[2]), integer(a[3])
	if most < end.length() || leeway < 0 {
		fail("truncate is given a length or a leeway that is too small")
	}
	if t.length()-most <= leeway {
		return t
	}
	t = t.chars(0, most-end.length())
	if space := strings.LastIndexByte(t.s, ' '); space >= 0 && !truth(a[1]) {
		t = t.cut(0, space)
	}
	return c.concat(t, end)
}

var countedWord = regexp.MustCompile(`[\pL\pN_]+`)

func wordCount(c call) Value { return len(countedWord.FindAllStringIndex(c.str(c.alone()).s, -1)) }
