package ndarray

import "github.com/ndtorch/ndtorch/internal/core"

// Keyword is an argument passed by name. Make one with Kw.
type Keyword struct{ keyword core.Keyword }

// Kw returns a keyword argument, for NDManager.Call and for a model's Predict.
func Kw(name string, value any) Keyword { return Keyword{core.Keyword{Name: name, Value: value}} }

func init() {
	core.Unwrap = func(v any) (any, error) {
		switch v := v.(type) {
		case *NDArray:
			return v.core(), nil
		case Keyword:
			return v.keyword, nil
		case DType:
			return core.ParseDType(string(v))
		}
		return v, nil
	}
}
