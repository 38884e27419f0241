// One direction of an LSTM or GRU layer, given the products of its inputs.

#include "cgo/kernels/recurrence.h"

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// It gives every step's output, the last one, and the last state.
IValue recurrence(const IValue* args) {
  const auto& layer = unpack<PackedLinear>(args[1]);
  const Tensor gates = contiguous(args[0].toTensor()), first = contiguous(args[2].toTensor());
  const bool is_lstm = !args[3].isNone(), reversed = args[5].toBool();
  const Tensor& given_state = is_lstm ? args[3].toTensor() : first;
  const int64_t time = args[4].toBool(), width = layer.inputs;
  TORCH_CHECK(gates.dim() == 3 && gates.size(time) > 0 && gates.size(2) == layer.matrix.columns &&
                  gates.size(2) == (is_lstm ? 4 : 3) * width &&
                  first.sizes() == given_state.sizes() &&
                  first.sizes().equals({gates.size(1 - time), width}),
              "a recurrent layer of width ", width, " cannot take gates of the shape ",
              gates.sizes(), " and states of ", first.sizes(), " and ", given_state.sizes());
  const Tensor out = empty({gates.size(0), gates.size(1), width});
  const Tensor last = empty(first.sizes()), state = empty(first.sizes());
  copy_into(given_state, state);
  const auto steps = [&](const Tensor& t) {
    return Images{floats(t),     1, t.size(time), t.size(1 - time), t.size(2), t.stride(1 - time),
                  t.stride(time)};
  };
  if (out.numel() > 0) {
    recur({is_lstm ? kernels_for()->lstm : kernels_for()->gru, layer.matrix, steps(gates),
           as_rows(first).images, floats(state), reversed, steps(out)});
  }
  copy_into(out.select(time, reversed ? 0 : -1), last);
  return c10::List<Tensor>({out, last, state});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  define<recurrence>(
      library, "recurrence",
      "(Tensor gates, Capsule weights, Tensor hidden, Tensor? cell, bool batch_first, "
      "bool reversed) -> Tensor[]");
}

}  // namespace ndt::layers
