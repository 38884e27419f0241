package ndarray

import "github.com/ndtorch/ndtorch/internal/core"

// Call runs an operator by name.
func (m *NDManager) Call(op string, args ...any) ([]any, error) {
	results, err := core.Apply(m.core(), op, args...).Values()
	if err != nil {
		return nil, err
	}
	return core.MapArrays(results, func(a *core.Array) any { return (*NDArray)(a) }).([]any), nil
}
