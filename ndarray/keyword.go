package ndarray

import "github.com/ndtorch/ndtorch/internal/ops"

// Keyword is an argument passed by name. Make one with Kw.
type Keyword ops.Keyword

// Kw returns a keyword argument, for NDManager.Call and for a model's Predict.
func Kw(name string, value any) Keyword { return Keyword(ops.Kw(name, value)) }
