// Package ndarray holds immutable arrays in native memory, and computes on them
// with PyTorch's operators.
//
// # Owning arrays
//
// Every array belongs to an [NDManager], and is freed when it or its manager
// closes. Make a manager for each goroutine or request, and use
// [NDManager.Scope] for temporaries. A result belongs to the newest manager
// among its operands, so work that mixes a long-lived array with a request's
// own is freed with the request.
//
// # Data in and out
//
// [FromSlice] and [ToSlice] copy. [Build] and [View] lend the native memory to a
// function instead. [Item] reads an array of one element.
//
// # Errors
//
// An operation that fails returns a failed array, never nil. Operations on that
// array fail in the same way, so a chain needs one check, at the read:
//
//	probabilities, err := ndarray.ToSlice[float32](x.MatMul(w).Add(b).Softmax(-1))
//
// # Sharing
//
// Any goroutine may read any array. [NDManager.Share] makes one outlive its
// manager, and variables give arrays names that all managers see.
package ndarray
