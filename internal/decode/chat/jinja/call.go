package jinja

import "slices"

// call is what a function, a method, a filter or a test is given.
type call struct {
	*run
	self  Value // what the last three are applied to
	args  []Value
	named Dict
}

// param is a parameter and its default. One without a name is given only by position.
type param struct {
	name     string
	fallback Value
}

type params []param

type (
	// required is the default of a parameter that has none.
	required struct{}
	// omitted is the default of a parameter whose function must know that it was not given.
	omitted struct{}
)

func (c *call) name(name Text, v Value) {
	c.grow(0, 1, itemBytes)
	if _, ok := c.named.get(name.s); ok {
		fail("the argument %.40s is given twice", name.s)
	}
	c.named.put(name, v)
}

// bind returns a value for each parameter.
func (c call) bind(signature params) []Value {
	if len(c.args) > len(signature) {
		fail("%d arguments are given where at most %d are taken", len(c.args), len(signature))
	}
	values := slices.Clip(c.args)
	unused := len(c.named.entries)
	for _, p := range signature[len(c.args):] {
		v, ok := c.named.get(p.name)
		switch {
		case ok:
			unused--
		case is[required](p.fallback):
			fail("argument %d is missing", len(values)+1)
		default:
			v = p.fallback
		}
		values = append(values, v)
	}
	if unused > 0 {
		fail("a named argument is unknown, or is given twice")
	}
	return values
}

// alone returns self, for a function that takes no arguments.
func (c call) alone() Value {
	c.bind(nil)
	return c.self
}

// only returns the one argument of a function.
func (c call) only() Value { return c.bind(params{{"", required{}}})[0] }

// rest returns the arguments of a function that takes any number from least up, and none by name.
func (c call) rest(least int) []Value {
	if len(c.args) < least || len(c.named.entries) > 0 {
		fail("at least %d arguments are needed, without names", least)
	}
	return c.args
}

// shift takes the first argument off.
func (c *call) shift() Value {
	if len(c.args) == 0 {
		fail("an argument is missing")
	}
	first := c.args[0]
	c.args = c.args[1:]
	return first
}

// on returns the same call for another value.
func (c call) on(self Value) call {
	c.self = self
	return c
}
