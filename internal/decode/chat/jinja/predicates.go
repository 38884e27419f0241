package jinja

// classes are the tests that take no argument.
var classes = map[string]func(Value) bool{
	"defined": func(v Value) bool { return !is[undefined](v) }, "undefined": is[undefined],
	"none": func(v Value) bool { return v == nil }, "boolean": is[bool],
	"true": func(v Value) bool { return v == true }, "false": func(v Value) bool { return v == false },
	"number": isNumber, "float": is[float64], "integer": func(v Value) bool { return is[int](v) || is[hugeInt](v) },
	"odd":    func(v Value) bool { return float(arithmetic("%", v, 2)) == 1 },
	"even":   func(v Value) bool { return float(arithmetic("%", v, 2)) == 0 },
	"string": func(v Value) bool { return is[Text](unmarked(v)) }, "escaped": is[markup],
	"mapping": is[*Dict], "sequence": isSequence,
	"iterable": func(v Value) bool { return isSequence(v) || is[*sequence](v) || is[*generator](v) || is[*loop](v) },
	"callable": func(v Value) bool { return is[function](v) || is[macro](v) || is[undefined](v) || is[*loop](v) },
}

// comparisons gives the sign for each name of a test that compares.
var comparisons = map[string]string{
	"==": "==", "eq": "==", "equalto": "==", "!=": "!=", "ne": "!=", "in": "in",
	"<": "<", "lt": "<", "lessthan": "<", "<=": "<=", "le": "<=",
	">": ">", "gt": ">", "greaterthan": ">", ">=": ">=", "ge": ">=",
}

func applyTest(name string, c call) bool {
	if class, ok := classes[name]; ok {
		return class(c.alone())
	}
	if sign, ok := comparisons[name]; ok {
		return c.compare(sign, c.self, c.only())
	}
	switch name {
	case "lower":
		return allCased(c.str(c.alone()), isLower)
	case "upper":
		return allCased(c.str(c.alone()), isUpper)
	case "sameas":
		return identical(c.self, c.only())
	case "divisibleby":
		return !truth(arithmetic("%", c.self, c.only()))
	}
	unsupported("the test %.40s", name)
	return false
}

// isSequence reports whether a value has a length and subscripts.
func isSequence(v Value) bool {
	switch v := v.(type) {
	case *sequence:
		return v.indexed()
	case Text, markup, *Dict, undefined:
		return true
	}
	return false
}
