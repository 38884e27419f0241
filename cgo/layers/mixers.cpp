// The layers of hybrid decoders that keep a state of fixed size.

#include "cgo/kernels/mixers.h"

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// Reads the four arguments of kRunning, for a layer whose state has so many floats.
class RunningTexts {
 public:
  RunningTexts(const IValue* args, int64_t tokens, int64_t size)
      : states_(args[2].isNone() ? at::ArrayRef<IValue>() : args[2].toListRef()),
        offset_(args[3].toInt()),
        size_(size) {
    const Tensor slices = args[0].toTensor().contiguous();
    const Tensor marked = args[1].isNone() ? Tensor() : args[1].toTensor().contiguous();
    const bool continues = slices.dim() == 2;
    TORCH_CHECK(continues ? slices.size(1) == 2 : slices.dim() == 1,
                "the texts are not well formed");
    at::IntArrayRef marks;
    if (marked.defined()) marks = {marked.data_ptr<int64_t>(), static_cast<size_t>(marked.numel())};
    snapshots_.reserve(marks.size());

    int64_t row = 0;
    const int64_t* numbers = slices.data_ptr<int64_t>();
    for (int64_t i = 0; i < slices.size(0); ++i) {
      const int64_t before = continues ? *numbers++ : 0, count = *numbers++;
      TORCH_CHECK(before >= 0 && before <= INT32_MAX && count >= 0 && count <= tokens - row,
                  "the texts do not fit the ", tokens, " tokens");
      const float* from = before > 0 ? next_state() : nullptr;
      const size_t first = snapshots_.size();
      for (int64_t last = row; !marks.empty() && marks[0] <= row + count; marks = marks.slice(1)) {
        TORCH_CHECK(marks[0] > last, "the marks are not in order");
        last = marks[0];
        snapshots_.push_back({last, next_state()});
      }
      texts_.push_back({{row, row + count}, before, from, std::span(snapshots_).subspan(first)});
      row += count;
    }
    TORCH_CHECK(row == tokens && marks.empty() && states_.empty(),
                "the texts, the marks and the states do not fit the ", tokens, " tokens");
  }

  std::span<const RunningText> all() const { return texts_; }

 private:
  float* next_state() {
    TORCH_CHECK(!states_.empty(), "the texts and the marks need more states");
    const Tensor& state = states_[0].toTensor();
    states_ = states_.slice(1);
    TORCH_CHECK(state.is_contiguous() && offset_ >= 0 && size_ <= state.numel() - offset_,
                "a state has no room for ", size_, " numbers from ", offset_);
    return floats(state) + offset_;
  }

  at::ArrayRef<IValue> states_;  // those that no text has yet
  const int64_t offset_, size_;
  std::vector<Snapshot> snapshots_;
  std::vector<RunningText> texts_;
};

In columns_from(const Held& x, int64_t first) {
  return {x.images.data + first, x.images.pixel_step};
}

IValue convolve_texts(const IValue* args) {
  const Held in = as_rows(args[0].toTensor());
  const Tensor weights = contiguous(args[1].toTensor());
  const int64_t channels = in.images.channels;
  TORCH_CHECK(weights.dim() == 2 && weights.numel() > 0 && weights.size(1) == channels,
              "the weights ", weights.sizes(), " cannot convolve ", channels, " channels");
  const int64_t taps = weights.size(0);
  const Tensor bias = read_vector(args[2], channels), out = empty(in.tensor.sizes());
  const RunningTexts texts(args + 3, in.images.width, (taps - 1) * channels);
  convolve({texts.all(),
            columns_from(in, 0),
            channels,
            taps,
            floats(weights),
            floats(bias),
            read_activation(args + 7),
            {floats(out), channels}});
  return out;
}

IValue delta_net(const IValue* args) {
  const Held in = as_rows(args[0].toTensor()), steps = as_rows(args[1].toTensor()),
             writes = as_rows(args[2].toTensor());
  const int64_t tokens = in.images.width, width = in.images.channels;
  const int64_t heads = steps.images.channels, key_heads = args[5].toInt(), depth = args[6].toInt();
  TORCH_CHECK(key_heads > 0 && heads > 0 && heads % key_heads == 0 && depth > 0 &&
                  depth <= (width - 1) / (2 * key_heads) &&
                  (width - 2 * key_heads * depth) % heads == 0 && steps.images.width == tokens &&
                  steps.tensor.sizes() == writes.tensor.sizes(),
              "the shapes ", in.tensor.sizes(), ", ", steps.tensor.sizes(), " and ",
              writes.tensor.sizes(), " do not make ", key_heads, " heads of keys of ", depth);
  const int64_t keys = key_heads * depth, values = width - 2 * keys;
  const Tensor log_speeds = read_vector(args[3].toTensor(), heads),
               step_biases = read_vector(args[4].toTensor(), heads), out = empty({tokens, values});
  const RunningTexts texts(args + 7, tokens, depth * values);
  mix({texts.all(),
       columns_from(in, 0),
       columns_from(in, keys),
       columns_from(in, 2 * keys),
       columns_from(steps, 0),
       columns_from(writes, 0),
       floats(log_speeds),
       floats(step_biases),
       key_heads,
       heads,
       depth,
       values / heads,
       {floats(out), values}});
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // `texts` has the lengths of whole texts, or the slices of a step, as attend_pages takes them.
  // `marks` counts, in order, the rows after which a state is to be written. `states` has for each
  // text the one that it goes on from, if it has earlier tokens, and then one for each of its
  // marks. The layer's part of each starts at `offset`. The schema leaves the writing unsaid, or
  // the plan would copy them.
  const std::string kRunning = "Tensor texts, Tensor? marks, Tensor[]? states, int offset";
  // `weight` has a row for each tap.
  define<convolve_texts>(library, "convolve_texts",
                         "(Tensor input, Tensor weight, Tensor? bias, " + kRunning + ", " +
                             kActivation + ") -> Tensor");
  // `input` has the queries, the keys and the values side by side.
  define<delta_net>(library, "delta_net",
                    "(Tensor input, Tensor steps, Tensor writes, Tensor log_speeds, "
                    "Tensor step_biases, int key_heads, int depth, " +
                        kRunning + ") -> Tensor");
}

}  // namespace ndt::layers
