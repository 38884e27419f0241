// Package sym reads and evaluates the symbolic sizes of exported programs.
package sym

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// Expr is an immutable expression: a number, a symbol, or a function of other expressions.
//
// Numbers are float64 throughout, which is exact for any size that fits in memory.
// False and true are 0 and 1.
type Expr struct {
	number float64
	symbol string
	slot   int // of the symbol, in the values given to Eval
	fn     *function
	args   []*Expr
}

// Int returns the expression for a fixed size.
func Int(n int64) *Expr { return &Expr{number: float64(n)} }

// Ints returns the expressions for a fixed shape. The result is never nil.
func Ints(sizes ...int) []*Expr {
	exprs := make([]*Expr, len(sizes))
	for i, n := range sizes {
		exprs[i] = Int(int64(n))
	}
	return exprs
}

// Range is the closed interval in which a symbol lies.
type Range struct {
	Min, Max int64
	// Assumed means that Min is only export's habit of taking every dynamic dimension for 2 or more.
	Assumed bool
}

// Unbounded is the range of a symbol about which nothing is known.
var Unbounded = Range{Min: math.MinInt64, Max: math.MaxInt64}

// Symbol returns the expression for a size that is known only at run time.
func Symbol(name string) *Expr { return &Expr{symbol: name} }

// Fixed returns the value of an expression that is a whole number. A nil expression is not.
func (e *Expr) Fixed() (int64, bool) {
	if e == nil || e.fn != nil || e.symbol != "" {
		return 0, false
	}
	n := int64(e.number)
	return n, float64(n) == e.number
}

// Name returns the name of an expression that is a bare symbol, or "".
func (e *Expr) Name() string { return e.symbol }

// Equal reports whether two expressions are written alike, which proves their values equal.
// A nil expression is unknown, and equal to none.
func (e *Expr) Equal(o *Expr) bool {
	return e != nil && o != nil && e.number == o.number && e.symbol == o.symbol && e.fn == o.fn &&
		slices.EqualFunc(e.args, o.args, (*Expr).Equal)
}

// Symbols returns the names of the symbols in e, each once.
func (e *Expr) Symbols() []string {
	var names []string
	var walk func(*Expr)
	walk = func(e *Expr) {
		if e.symbol != "" && !slices.Contains(names, e.symbol) {
			names = append(names, e.symbol)
		}
		for _, arg := range e.args {
			walk(arg)
		}
	}
	walk(e)
	return names
}

// Substitute returns e with each symbol replaced by what with returns for it, unless that is nil.
func (e *Expr) Substitute(with func(name string) *Expr) *Expr {
	if e.symbol != "" {
		if to := with(e.symbol); to != nil {
			return to
		}
	}
	if e.fn == nil {
		return e
	}
	args := make([]*Expr, len(e.args))
	for i, arg := range e.args {
		args[i] = arg.Substitute(with)
	}
	return &Expr{fn: e.fn, args: args}
}

// Variable returns a symbol that Eval reads from values[slot].
func Variable(name string, slot int) *Expr { return &Expr{symbol: name, slot: slot} }

// Eval computes an expression whose symbols are all Variables. It does not allocate.
func (e *Expr) Eval(values []float64) float64 {
	switch {
	case e.symbol != "":
		return values[e.slot]
	case e.fn == nil:
		return e.number
	case e.fn == choice:
		if e.args[1].Eval(values) != 0 {
			return e.args[0].Eval(values)
		}
		return e.args[2].Eval(values)
	}
	result := e.args[0].Eval(values)
	if e.fn.unary != nil && len(e.args) == 1 {
		return e.fn.unary(result)
	}
	for _, arg := range e.args[1:] {
		result = e.fn.fold(result, arg.Eval(values))
	}
	return result
}

// Inexact reports whether Eval would need bits that a float64 lacks, as for the remainder of a number past 2^53.
func (e *Expr) Inexact(values []float64) bool {
	for _, arg := range e.args {
		if arg.Inexact(values) || e.fn.everyBit && math.Abs(arg.Eval(values)) >= 1<<53 {
			return true
		}
	}
	return false
}

// ComparesLines reports whether e is a comparison of two expressions that are Linear.
func (e *Expr) ComparesLines() bool {
	return e.fn != nil && e.fn.binds == bindsCompare &&
		!slices.ContainsFunc(e.args, func(arg *Expr) bool { _, _, ok := arg.Linear(); return !ok })
}

// Linear returns a and b such that e is a*s + b, where s is the one symbol in e.
func (e *Expr) Linear() (a, b float64, ok bool) {
	switch {
	case e.symbol != "":
		return 1, 0, true
	case e.fn == nil:
		return 0, e.number, true
	case e.fn != add && e.fn != mul:
		return 0, 0, false
	}
	a, b, ok = e.args[0].Linear()
	for _, arg := range e.args[1:] {
		c, d, linear := arg.Linear()
		ok = ok && linear
		if e.fn == add {
			a, b = a+c, b+d
		} else {
			ok = ok && a*c == 0
			a, b = a*d+b*c, b*d
		}
	}
	return a, b, ok
}

// Solve returns the expression for s, given that e is a*s + b.
func Solve(e *Expr, a, b int64) *Expr {
	if b != 0 {
		e = apply(functions["-"], e, Int(b))
	}
	if a != 1 {
		e = apply(functions["//"], e, Int(a))
	}
	return e
}

// String writes the expression as Python would.
func (e *Expr) String() string {
	switch {
	case e == nil:
		return "?"
	case e.symbol != "":
		return e.symbol
	case e.fn == nil:
		return strconv.FormatFloat(e.number, 'f', -1, 64)
	}
	args := make([]string, len(e.args))
	for i, arg := range e.args {
		args[i] = arg.String()
		if e.fn.binds > 0 && arg.fn != nil && arg.fn.binds > 0 && arg.fn.binds <= e.fn.binds {
			args[i] = "(" + args[i] + ")"
		}
	}
	if e.fn == choice {
		return "(" + args[0] + " if " + args[1] + " else " + args[2] + ")"
	}
	if e.fn.binds > 0 {
		return strings.Join(args, " "+e.fn.name+" ")
	}
	return e.fn.name + "(" + strings.Join(args, ", ") + ")"
}
