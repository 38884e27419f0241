// libtorch's values and schemas on the wire, and the things that Go can call with them.

#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <vector>

#include "cgo/torch/wire.h"

namespace ndt {

using Stack = std::vector<c10::IValue>;

// A value that has no form in Go, such as a generator or packed weights.
struct Opaque final : Object {
  explicit Opaque(c10::IValue value) : value(std::move(value)) {}
  const c10::IValue value;
};

// Lets a running call see that its caller has given up.
class Cancellation {
 public:
  explicit Cancellation(const ndt_word* flag) : flag_(flag) {}
  void check() const {
    if (__atomic_load_n(flag_, __ATOMIC_RELAXED)) throw Fault(NDT_CANCELLED);
  }

 private:
  const ndt_word* flag_;
};

// What the "call" entry runs: an operator, a TorchScript method, a plan or a compiled package.
struct Callable : Object {
  // The types and defaults of the arguments. Without them, the values' own tags decide.
  virtual c10::ArrayRef<c10::Argument> parameters() const { return {}; }
  // Replaces the arguments on the stack by the results. Many threads call this at once.
  virtual void run(Stack& stack, Cancellation cancellation) const = 0;
};

// Whether a tensor is of the one kind that our kernels take.
inline bool is_dense_float32(const at::Tensor& t) {
  return t.defined() && t.is_cpu() && t.layout() == c10::kStrided && !t.is_nested() &&
         t.scalar_type() == at::kFloat;
}

at::Tensor read_tensor(Reader& in);

// Reads one value as the `expected` type, which may be null. The type gives a list or dict its
// element type, and turns a number into a tensor where a tensor is expected.
c10::IValue read_value(Reader& in, const c10::Type* expected);

// Reads one value for a parameter, which may be NDT_DEFAULT.
c10::IValue read_argument(Reader& in, const c10::Argument& parameter);

// Writes a dense CPU tensor whose memory holds its values, such as a new one. It checks nothing.
void write_plain_tensor(Writer& out, at::Tensor tensor);

// Writes any value that has a form in Go. A tensor of another kind is first made plain.
void write_value(Writer& out, c10::IValue value);

// Writes a schema as its text, a list of parameters and a list of results. The first `skip`
// parameters are left out.
void write_schema(Writer& out, const c10::FunctionSchema& schema, size_t skip = 0);

}  // namespace ndt
