package jinja

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// stringMethods is set by init, since format can reach it again.
var stringMethods map[string]function

func init() {
	stringMethods = map[string]function{
		"strip": stripper(Text.trimLeft, Text.trimRight), "lstrip": stripper(Text.trimLeft), "rstrip": stripper(Text.trimRight),
		"startswith": hasAffix(strings.HasPrefix), "endswith": hasAffix(strings.HasSuffix),
		"removeprefix": removePrefix, "removesuffix": removeSuffix,
		"find": finder(strings.Index), "rfind": finder(strings.LastIndex), "count": countParts,
		"index": mustFind(finder(strings.Index)), "rindex": mustFind(finder(strings.LastIndex)),
		"split": splitter(fromLeft), "rsplit": splitter(fromRight), "splitlines": splitLines,
		"partition": partitioner(fromLeft), "rpartition": partitioner(fromRight),
		"replace": replaceMethod, "format": formatMethod,
		"join":  func(c call) Value { return c.join(c.only(), asText(c.self), asText) },
		"upper": recase((*run).upper), "lower": recase((*run).lower), "capitalize": recase((*run).capitalize), "title": recase((*run).title),
		"ljust": justifier('<'), "rjust": justifier('>'), "center": center, "zfill": zeroFill,
		"isspace": consistsOf(isSpace), "isalpha": consistsOf(unicode.IsLetter), "isdigit": consistsOf(isDigit),
		"isalnum": consistsOf(func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) }),
		"isascii": func(c call) Value { return asText(c.alone()).length() == len(asText(c.self).s) },
		"islower": func(c call) Value { return allCased(asText(c.alone()), isLower) },
		"isupper": func(c call) Value { return allCased(asText(c.alone()), isUpper) },
	}
}

func stripper(sides ...func(Text, func(rune) bool) Text) function {
	return func(c call) Value {
		drop := isSpace
		if chars := c.bind(params{{"", nil}})[0]; chars != nil {
			set := []rune(asText(chars).s)
			slices.Sort(set)
			drop = func(r rune) bool {
				_, found := slices.BinarySearch(set, r)
				return found
			}
		}
		t := asText(c.self)
		for _, trim := range sides {
			t = trim(t, drop)
		}
		return t
	}
}

// searched reads the arguments (wanted, start, end). It returns the part to search, and the
// characters before that, which are -1 if the part would end before it starts.
func searched(c call) (wanted Value, part string, before int) {
	a, t := c.bind(params{{"", required{}}, {"", nil}, {"", nil}}), asText(c.self)
	if a[1] == nil && a[2] == nil {
		return a[0], t.s, 0
	}
	n := t.length()
	start, end := bound(a[1], 0, 0, n), bound(a[2], n, 0, n)
	if start > end || a[1] != nil && integer(a[1]) > n {
		return a[0], "", -1
	}
	return a[0], t.chars(start, end).s, start
}

func hasAffix(has func(s, affix string) bool) function {
	return func(c call) Value {
		affixes, part, before := searched(c)
		if typeName(affixes) != string(tupleKind) {
			affixes = tuple(affixes)
		}
		for affix := range c.iterate(affixes).all {
			if has(part, asText(affix).s) && before >= 0 {
				return true
			}
		}
		return false
	}
}

func finder(index func(s, wanted string) int) function {
	return func(c call) Value {
		wanted, part, before := searched(c)
		at := index(part, asText(wanted).s)
		if at < 0 || before < 0 {
			return -1
		}
		return before + utf8.RuneCountInString(part[:at])
	}
}

func mustFind(find function) function {
	return func(c call) Value {
		at := find(c)
		if at == -1 {
			fail("the substring is not found")
		}
		return at
	}
}

func countParts(c call) Value {
	wanted, part, before := searched(c)
	count := strings.Count(part, asText(wanted).s)
	if before < 0 {
		return 0
	}
	return count
}

func removePrefix(c call) Value {
	t := asText(c.self)
	return t.from(len(t.s) - len(strings.TrimPrefix(t.s, asText(c.only()).s)))
}

func removeSuffix(c call) Value {
	t := asText(c.self)
	return t.cut(0, len(strings.TrimSuffix(t.s, asText(c.only()).s)))
}

func replaceMethod(c call) Value {
	a := c.bind(params{{"", required{}}, {"", required{}}, {"count", -1}})
	return c.replace(asText(c.self), asText(a[0]).s, asText(a[1]), integer(a[2]))
}

// replace has no limit if count is negative.
func (r *run) replace(t Text, old string, with Text, count int) Text {
	b := r.builder()
	for ; count != 0; count-- {
		at := strings.Index(t.s, old)
		if at < 0 {
			break
		}
		b.add(t.cut(0, at), with)
		if t.s == "" {
			break
		}
		t = t.from(at + len(old))
		if old == "" {
			var char Text
			char, t = t.first()
			b.add(char)
		}
	}
	b.add(t)
	return b.text()
}

func (r *run) join(items Value, separator Text, convert func(Value) Text) Text {
	b := r.builder()
	var before Text
	for item := range r.iterate(items).all {
		b.add(before, convert(item))
		before = separator
	}
	return b.text()
}

func consistsOf(class func(rune) bool) function {
	return func(c call) Value {
		s := asText(c.alone()).s
		return s != "" && strings.TrimLeftFunc(s, class) == ""
	}
}

func isDigit(r rune) bool {
	if unicode.Is(unicode.No, r) { // Python takes some of these, such as ², by a table that Go lacks.
		unsupported("isdigit of %q", r)
	}
	return unicode.IsDigit(r)
}
