package sym

import (
	"maps"
	"slices"
	"strings"
)

// Sum, Product and Quotient do arithmetic on sizes. They fold whole numbers and put the rest in
// one order, so that most sizes which are equal are also written alike, as [Expr.Equal] needs.

// Sum returns the sum of sizes.
func Sum(sizes ...*Expr) *Expr {
	var constant int64
	like := map[string]*Expr{} // the total of the terms that differ only in their coefficient
	for _, term := range operands(add, sizes) {
		n, factors := factorize(term)
		if len(factors) == 0 {
			constant += n
			continue
		}
		key := product(1, factors).String()
		if like[key] != nil {
			before, _ := factorize(like[key])
			n += before
		}
		like[key] = product(n, factors)
	}
	var terms []*Expr
	for _, key := range slices.Sorted(maps.Keys(like)) {
		terms = append(terms, like[key])
	}
	return join(add, 0, append(terms, Int(constant)))
}

// Product returns the product of sizes.
func Product(sizes ...*Expr) *Expr { return product(factorize(sizes...)) }

// Quotient returns a divided by b and rounded down, and whether there is sure to be no remainder.
func Quotient(a, b *Expr) (quotient *Expr, exact bool) {
	n, above := factorize(a)
	d, below := factorize(b)
	exact = d != 0 && n%d == 0
	for _, factor := range below {
		if i := slices.IndexFunc(above, factor.Equal); i >= 0 {
			above = slices.Delete(above, i, i+1)
		} else {
			exact = n == 0 && exact
		}
	}
	if exact {
		return product(n/d, above), true
	}
	quotient = apply(functions["//"], a, b)
	if d != 0 && len(quotient.Symbols()) == 0 {
		return Int(int64(quotient.Eval(nil))), false
	}
	return quotient, false
}

// factorize writes the product of sizes as a whole number and the other factors, in order.
func factorize(sizes ...*Expr) (coefficient int64, factors []*Expr) {
	coefficient = 1
	for _, e := range operands(mul, sizes) {
		if n, ok := e.Fixed(); ok {
			coefficient *= n
		} else {
			factors = append(factors, e)
		}
	}
	slices.SortFunc(factors, func(a, b *Expr) int { return strings.Compare(a.String(), b.String()) })
	return coefficient, factors
}

func product(coefficient int64, factors []*Expr) *Expr {
	if coefficient == 0 {
		return Int(0)
	}
	return join(mul, 1, append([]*Expr{Int(coefficient)}, factors...))
}

// operands returns exprs, with each that applies fn replaced by its own operands.
func operands(fn *function, exprs []*Expr) (list []*Expr) {
	for _, e := range exprs {
		if e.fn == fn {
			list = append(list, operands(fn, e.args)...)
		} else {
			list = append(list, e)
		}
	}
	return list
}

// join applies fn to those of args that are not its identity.
func join(fn *function, identity int64, args []*Expr) *Expr {
	switch args = slices.DeleteFunc(args, Int(identity).Equal); len(args) {
	case 0:
		return Int(identity)
	case 1:
		return args[0]
	}
	return apply(fn, args...)
}
