package jinja

import (
	"cmp"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isInteger(v Value) bool { return is[int](v) || is[bool](v) }

func isNumber(v Value) bool { return isInteger(v) || is[float64](v) || is[hugeInt](v) }

func integer(v Value) int {
	switch v := v.(type) {
	case int:
		return v
	case bool:
		if v {
			return 1
		}
		return 0
	}
	wrongType("a whole number", v)
	return 0
}

// float takes only the whole numbers that a float holds exactly, since Python compares and divides the others without rounding.
func float(v Value) float64 {
	if f, ok := v.(float64); ok {
		return f
	}
	if !isInteger(v) {
		wrongType("a number", v)
	}
	f := float64(integer(v))
	if math.Abs(f) >= 1<<53 {
		unsupported("the number %d as a float", v)
	}
	return f
}

func finite(f float64) float64 {
	if math.IsInf(f, 0) || math.IsNaN(f) {
		unsupported("a float that is not finite")
	}
	return f
}

func truncate(f float64) int {
	n, _ := big.NewFloat(f).Int(nil)
	return fit(n)
}

func fit(n *big.Int) int {
	if n.BitLen() >= strconv.IntSize {
		unsupported("a number of more than %d bits", strconv.IntSize)
	}
	return int(n.Int64())
}

func orderNumbers(a, b Value) int {
	if isInteger(a) && isInteger(b) {
		return cmp.Compare(integer(a), integer(b))
	}
	return cmp.Compare(float(a), float(b))
}

func arithmetic(sign string, a, b Value) Value {
	if (sign == "/" || sign == "//" || sign == "%") && isNumber(b) && !truth(b) {
		fail("it divides by zero")
	}
	if isInteger(a) && isInteger(b) && sign != "/" {
		return wholeArithmetic(sign, integer(a), integer(b))
	}
	return finite(floatArithmetic(sign, float(a), float(b)))
}

func wholeArithmetic(sign string, a, b int) int {
	x, y := big.NewInt(int64(a)), big.NewInt(int64(b))
	switch sign {
	case "+":
		return fit(x.Add(x, y))
	case "-":
		return fit(x.Sub(x, y))
	case "*":
		return fit(x.Mul(x, y))
	case "**":
		// What Jinja makes of a negative base depends on whether it is a constant.
		if a < 0 || b < 0 || b >= strconv.IntSize {
			unsupported("%d ** %d", a, b)
		}
		return fit(x.Exp(x, y, nil))
	}
	quotient, remainder := a/b, a%b
	if remainder != 0 && remainder < 0 != (b < 0) {
		quotient, remainder = quotient-1, remainder+b
	}
	if sign == "%" {
		return remainder
	}
	return quotient
}

func floatArithmetic(sign string, a, b float64) float64 {
	switch sign {
	case "+":
		return a + b
	case "-":
		return a - b
	case "*":
		return a * b
	case "/":
		return a / b
	case "**":
		unsupported("a power of floats") // Go's can differ from C's in the last digit.
	}
	remainder := math.Mod(a, b)
	quotient := (a - remainder) / b
	if remainder != 0 && remainder < 0 != (b < 0) {
		quotient, remainder = quotient-1, remainder+b
	}
	if sign == "%" {
		return math.Copysign(remainder, b)
	}
	return math.Copysign(math.Ceil(quotient-0.5), a/b)
}

var (
	wholeText = regexp.MustCompile(`^[-+]?` + digitsPattern + `$`)
	floatText = regexp.MustCompile(strings.ReplaceAll(`^(?i)[-+]?(?:(?:#\.?|#?\.#)(?:e[-+]?#)?|inf|infinity|nan)$`, "#", "(?:"+digitsPattern+")"))
)

// parseFloat reports false where Python's float raises a ValueError.
func parseFloat(s string) (float64, bool) {
	if strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf && unicode.IsDigit(r) }) {
		unsupported("a number in digits other than 0 to 9")
	}
	s = strings.TrimSpace(s)
	if !floatText.MatchString(s) {
		return 0, false
	}
	f, err := strconv.ParseFloat(strings.ReplaceAll(s, "_", ""), 64)
	if err != nil {
		f = math.NaN()
	}
	return finite(f), true
}

func toFloat(c call) Value {
	fallback := c.bind(params{{"default", 0.0}})[0]
	mustBeDefined(c.self)
	if isNumber(c.self) {
		return float(c.self)
	}
	if t, ok := unmarked(c.self).(Text); ok {
		if f, ok := parseFloat(t.s); ok {
			return f
		}
	}
	return fallback
}

func toInt(c call) Value {
	a := c.bind(params{{"default", 0}, {"base", 10}})
	if integer(a[1]) != 10 {
		unsupported("a base other than 10")
	}
	mustBeDefined(c.self)
	switch v := unmarked(c.self).(type) {
	case bool, int, hugeInt:
		return integer(v)
	case float64:
		return truncate(v)
	case Text:
		f, ok := parseFloat(v.s)
		if digits := strings.TrimSpace(v.s); wholeText.MatchString(digits) {
			n, _ := new(big.Int).SetString(strings.ReplaceAll(digits, "_", ""), 10)
			return fit(n)
		} else if ok {
			return truncate(f)
		}
	}
	return a[0]
}

func abs(c call) Value {
	if isInteger(c.alone()) {
		return fit(new(big.Int).Abs(big.NewInt(int64(integer(c.self)))))
	}
	return math.Abs(float(c.self))
}

func round(c call) Value {
	a := c.bind(params{{"precision", 0}, {"method", Own("common")}})
	digits, method := integer(a[0]), asText(a[1]).s
	if digits < 0 || digits > 15 {
		unsupported("rounding to %d digits", digits)
	}
	scale := math.Pow10(digits)
	switch {
	case method == "floor":
		return float(truncate(math.Floor(finite(float(c.self)*scale)))) / scale
	case method == "ceil":
		return float(truncate(math.Ceil(finite(float(c.self)*scale)))) / scale
	case method != "common":
		fail("the method of rounding must be common, ceil or floor")
	case isInteger(c.self):
		return integer(c.self)
	}
	rounded, _ := parseFloat(strconv.FormatFloat(float(c.self), 'f', digits, 64))
	return rounded
}
