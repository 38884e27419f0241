package chat

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ardanlabs/jinja"
	"github.com/pkg/errors"
)

type function func(arguments) (jinja.Value, error)

// arguments begin with the value that a filter or a method is applied to.
type arguments struct {
	list  []jinja.Value
	named map[string]jinja.Value
}

// get returns an optional argument, and whether it is there and not none.
func (a arguments) get(i int, name string) (jinja.Value, bool) {
	v := a.named[name]
	if i < len(a.list) {
		v = a.list[i]
	}
	return v, !v.IsUndefined() && !v.IsNone()
}

func (a arguments) rest() []jinja.Value {
	return slices.AppendSeq(slices.Clone(a.list[1:]), maps.Values(a.named))
}

// functions are those that a rewritten template calls, and those where the library's are not Python's.
func (b *budget) functions() map[string]function {
	return map[string]function{
		"__enter": b.enter, "__leave": b.leave, "__write": b.write, "__grows": b.grows, "__index": b.index, "__times": b.times,
		"__string": toString, "__number": notString, "__split": split, "range": numbers, "strftime_now": strftimeNow,
		"__strip": strip(strings.TrimFunc), "__lstrip": strip(strings.TrimLeftFunc), "__rstrip": strip(strings.TrimRightFunc),
		"__startswith": hasAffix(strings.HasPrefix), "__endswith": hasAffix(strings.HasSuffix),
		"__trim": func(a arguments) (jinja.Value, error) {
			a.list[0], _ = toString(a)
			return strip(strings.TrimFunc)(a)
		},
		"__unsupported": func(a arguments) (jinja.Value, error) {
			return jinja.None(), errors.Errorf("it uses %s, which is not supported", a.list[0].AsString())
		},
		"raise_exception": func(a arguments) (jinja.Value, error) {
			message, _ := toString(a)
			return jinja.None(), Refusal(message.AsString())
		},
	}
}

func toString(a arguments) (jinja.Value, error) {
	switch v := a.list[0]; {
	case v.IsString():
		return v, nil
	case v.IsUndefined():
		return jinja.NewString(""), nil
	default:
		return jinja.NewString(v.String()), nil
	}
}

func notString(a arguments) (jinja.Value, error) {
	if a.list[0].IsString() {
		return jinja.None(), errors.New("it formats a string with %, which is not supported")
	}
	return a.list[0], nil
}

func number(v jinja.Value) float64 {
	if v.IsInt() {
		return float64(v.AsInt())
	}
	return v.AsFloat()
}

func (b *budget) times(a arguments) (jinja.Value, error) {
	x, y := a.list[0], a.list[1]
	if y.IsString() {
		x, y = y, x
	}
	switch {
	case x.IsString():
		count := int(min(max(y.AsInt(), 0), math.MaxInt32))
		if err := b.spend(count*len(x.AsString()), 1); err != nil {
			return x, err
		}
		return jinja.NewString(strings.Repeat(x.AsString(), count)), nil
	case x.IsInt() && y.IsInt():
		return jinja.NewInt(x.AsInt() * y.AsInt()), nil
	}
	return jinja.NewFloat(number(x) * number(y)), nil
}

func numbers(a arguments) (jinja.Value, error) {
	start, stop, step := int64(0), a.list[0].AsInt(), int64(1)
	if len(a.list) > 1 {
		start, stop = stop, a.list[1].AsInt()
	}
	if len(a.list) > 2 {
		step = a.list[2].AsInt()
	}
	var items []jinja.Value
	for i := start; step >= 0 && i < stop || step < 0 && i > stop; i += step {
		if items = append(items, jinja.NewInt(i)); len(items) > maxRange {
			return jinja.None(), errors.Errorf("it makes a range of more than %d numbers", maxRange)
		}
	}
	return jinja.NewList(items), nil
}

func strip(trim func(string, func(rune) bool) string) function {
	return func(a arguments) (jinja.Value, error) {
		drop := isSpace
		if chars, ok := a.get(1, "chars"); ok {
			set := map[rune]bool{}
			for _, r := range chars.AsString() {
				set[r] = true
			}
			drop = func(r rune) bool { return set[r] }
		}
		return jinja.NewString(trim(a.list[0].AsString(), drop)), nil
	}
}

func hasAffix(has func(s, affix string) bool) function {
	return func(a arguments) (jinja.Value, error) {
		affixes := a.list[1:2]
		if a.list[1].IsList() {
			affixes = a.list[1].AsList().Items
		}
		return jinja.NewBool(slices.ContainsFunc(affixes, func(v jinja.Value) bool { return has(a.list[0].AsString(), v.AsString()) })), nil
	}
}

func split(a arguments) (jinja.Value, error) {
	text, parts := a.list[0].AsString(), -1
	if most, ok := a.get(2, "maxsplit"); ok && most.AsInt() >= 0 {
		parts = int(most.AsInt()) + 1
	}
	if separator, ok := a.get(1, "sep"); ok {
		return jinja.FromGoValue(strings.SplitN(text, separator.AsString(), parts)), nil
	} else if parts >= 0 {
		return jinja.None(), errors.New("it uses split with a count and no separator, which is not supported")
	}
	return jinja.FromGoValue(strings.FieldsFunc(text, isSpace)), nil
}

var (
	directive = regexp.MustCompile(`%-?.`)
	layouts   = map[string]string{
		"%Y": "2006", "%y": "06", "%m": "01", "%-m": "1", "%B": "January", "%b": "Jan", "%d": "02", "%-d": "2", "%e": "_2", "%j": "002",
		"%A": "Monday", "%a": "Mon", "%H": "15", "%I": "03", "%-I": "3", "%p": "PM", "%M": "04", "%S": "05",
		"%F": time.DateOnly, "%T": time.TimeOnly, "%Z": "", "%z": "", "%%": "%",
	}
)

func strftimeNow(a arguments) (v jinja.Value, err error) {
	now := time.Now()
	v = jinja.NewString(directive.ReplaceAllStringFunc(a.list[0].AsString(), func(d string) string {
		layout, ok := layouts[d]
		if !ok {
			err = errors.Errorf("it formats the time with %s, which is not supported", d)
		}
		return now.Format(layout)
	}))
	return v, err
}
