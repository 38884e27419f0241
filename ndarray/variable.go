package ndarray

import "github.com/ndtorch/ndtorch/internal/core"

// ErrNoVariable is a name that no variable has.
var ErrNoVariable = core.ErrNoVariable

// Variable returns the variable's value now, as a holder in m that later writes do
// not affect. It never waits. Variables are shared by all managers but Isolated
// ones, and outlive the manager that set them.
func (m *NDManager) Variable(name string) *NDArray { return (*NDArray)(m.core().Variable(name)) }

// SetVariable makes the variable one more holder of a. Nothing is copied.
func (m *NDManager) SetVariable(name string, a *NDArray) error {
	return m.core().SetVariable(name, a.core())
}

// UpdateVariable replaces the variable's value by f's result, with no other write
// in between. It calls f once, with old in a scope that closes afterwards, so what
// f computes from old is freed. A failed result changes nothing. f may read
// variables, but should not write them.
func (m *NDManager) UpdateVariable(name string, f func(old *NDArray) *NDArray) error {
	if f == nil {
		return errNilFunction("UpdateVariable")
	}
	return m.core().UpdateVariable(name, func(old *core.Array) *core.Array { return f((*NDArray)(old)).core() })
}

// DeleteVariable removes the variable. Holders of its value keep theirs.
func (m *NDManager) DeleteVariable(name string) error { return m.core().DeleteVariable(name) }
