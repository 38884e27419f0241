package sym

import (
	"math"
	"strconv"
)

// A function takes one argument, or folds any number of them from the left, or both.
type function struct {
	name  string
	binds int // an infix operator's precedence in Python; 0 for a function
	unary func(float64) float64
	fold  func(a, b float64) float64
	// everyBit means that the result hangs on the lowest bits of the arguments, however large they are.
	everyBit bool
}

const (
	bindsOr = iota + 1
	bindsAnd
	bindsCompare
	bindsBitOr
	bindsBitXor
	bindsBitAnd
	bindsShift
	bindsSum
	bindsProduct
	bindsPower
)

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func infix(name string, binds int, fold func(a, b float64) float64) *function {
	return &function{name: name, binds: binds, fold: fold}
}

var (
	add = infix("+", bindsSum, func(a, b float64) float64 { return a + b })
	mul = infix("*", bindsProduct, func(a, b float64) float64 { return a * b })
	not = &function{name: "not", unary: func(a float64) float64 { return truth(a == 0) }}
	// choice is Python's "a if condition else b", with the arguments in that order.
	choice = &function{name: "if"}
)

// functions is keyed by each name that sympy's srepr or PyTorch's guard printer uses.
var functions = func() map[string]*function {
	table := map[string]*function{}
	define := func(f *function, aliases ...string) {
		for _, name := range append(aliases, f.name) {
			table[name] = f
		}
	}
	compare := func(name string, holds func(a, b float64) bool, aliases ...string) {
		define(infix(name, bindsCompare, func(a, b float64) float64 { return truth(holds(a, b)) }), aliases...)
	}
	bitwise := func(name string, binds int, f func(a, b int64) int64, alias string) {
		define(infix(name, binds, func(a, b float64) float64 { return float64(f(int64(a), int64(b))) }), alias)
	}
	unary := func(name string, f func(float64) float64, aliases ...string) {
		define(&function{name: name, unary: f}, append(aliases, "math."+name, "OpaqueUnaryFn_"+name)...)
	}

	define(add, "Add")
	define(mul, "Mul")
	define(not, "Not")
	define(infix("-", bindsSum, func(a, b float64) float64 { return a - b }))
	define(infix("/", bindsProduct, func(a, b float64) float64 { return a / b }), "Rational", "IntTrueDiv", "FloatTrueDiv")
	define(infix("//", bindsProduct, func(a, b float64) float64 { return math.Floor(a / b) }), "FloorDiv", "CleanDiv")
	define(infix("%", bindsProduct, func(a, b float64) float64 { return a - b*math.Floor(a/b) }), "Mod", "PythonMod")
	define(infix("**", bindsPower, math.Pow), "Pow", "PowByNatural", "FloatPow")
	define(infix("<<", bindsShift, func(a, b float64) float64 { return a * math.Exp2(b) }), "LShift")
	define(infix(">>", bindsShift, func(a, b float64) float64 { return math.Floor(a / math.Exp2(b)) }), "RShift")
	define(infix("and", bindsAnd, func(a, b float64) float64 { return truth(a != 0 && b != 0) }), "And")
	define(infix("or", bindsOr, func(a, b float64) float64 { return truth(a != 0 || b != 0) }), "Or")
	define(&function{name: "max", fold: math.Max}, "Max", "torch.sym_max")
	define(&function{name: "min", fold: math.Min}, "Min", "torch.sym_min")
	bitwise("&", bindsBitAnd, func(a, b int64) int64 { return a & b }, "BitwiseFn_bitwise_and")
	bitwise("|", bindsBitOr, func(a, b int64) int64 { return a | b }, "BitwiseFn_bitwise_or")
	bitwise("^", bindsBitXor, func(a, b int64) int64 { return a ^ b }, "BitwiseFn_bitwise_xor")
	compare("==", func(a, b float64) bool { return a == b }, "Equality", "Eq")
	compare("!=", func(a, b float64) bool { return a != b }, "Unequality", "Ne")
	compare("<", func(a, b float64) bool { return a < b }, "StrictLessThan")
	compare("<=", func(a, b float64) bool { return a <= b }, "LessThan")
	compare(">", func(a, b float64) bool { return a > b }, "StrictGreaterThan")
	compare(">=", func(a, b float64) bool { return a >= b }, "GreaterThan")
	unary("float", func(a float64) float64 { return a }, "ToFloat", "torch.sym_float", "Identity")
	unary("floor", math.Floor, "FloorToInt")
	unary("ceil", math.Ceil, "CeilToInt", "ceiling")
	unary("trunc", math.Trunc, "TruncToInt", "TruncToFloat", "int")
	unary("round", math.RoundToEven, "RoundToInt")
	unary("abs", math.Abs, "Abs")
	unary("sqrt", math.Sqrt, "torch._sym_sqrt")
	for name, f := range map[string]func(float64) float64{
		"log2": math.Log2, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos,
		"atan": math.Atan, "sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
	} {
		unary(name, f)
	}
	table["round"].fold = roundTo
	for _, name := range []string{"%", "&", "|", "^"} {
		table[name].everyBit = true
	}
	return table
}()

// roundTo is Python's round(x, digits), which goes by x's exact value.
func roundTo(x, digits float64) float64 {
	if digits < 0 {
		unit := math.Pow(10, -digits)
		return math.RoundToEven(x/unit) * unit
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'f', int(min(digits, 330)), 64), 64) // It reads all that FormatFloat writes.
	return rounded
}

var constants = map[string]float64{
	"True": 1, "true": 1, "False": 0, "false": 0,
	"oo": math.Inf(1), "int_oo": math.Inf(1), "math.inf": math.Inf(1), "inf": math.Inf(1), "math.nan": math.NaN(),
}
