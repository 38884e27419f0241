// Causal convolutions and the gated delta rule, over texts that lie end to end.

#include "cgo/kernels/mixers.h"

#include <cmath>

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

template <class T>
Strip<T> moved(Strip<T> strip, int64_t row, int64_t column) {
  return {strip.first + row * strip.step + column, strip.step};
}

// Returns a row of a text, which may be one of the few before its first.
const float* input_at(const CausalConvolution& c, const RunningText& text, int64_t row) {
  if (row >= text.rows.begin) return c.in.first + row * c.in.step;
  return text.from + (c.taps - 1 - (text.rows.begin - row)) * c.channels;
}

// Returns how many of the rows before one belong to its text and to the state.
int64_t reach(const CausalConvolution& c, const RunningText& text, int64_t row) {
  return std::min(c.taps - 1, text.before + row - text.rows.begin);
}

void convolve_row(const CausalConvolution& c, const RunningText& text, int64_t row) {
  constexpr int64_t kCached = 1024;  // channels whose sums stay in the first cache
  for (int64_t first = 0; first < c.channels; first += kCached) {
    const Extent extent = {1, std::min(kCached, c.channels - first)};
    const Out out = moved(c.out, row, first);
    const float* sum = c.bias ? c.bias + first : nullptr;
    for (int64_t back = reach(c, text, row); back >= 0; --back, sum = out.first) {
      const float* weights = c.weights + (c.taps - 1 - back) * c.channels + first;
      kernels_for()->affine({input_at(c, text, row - back) + first, 0}, weights, sum,
                            back == 0 ? c.activation : Activation{}, extent, out);
    }
  }
}

void save_rows(const CausalConvolution& c, const RunningText& text, Snapshot snapshot) {
  for (int64_t back = reach(c, text, snapshot.end); back > 0; --back) {
    std::copy_n(input_at(c, text, snapshot.end - back), c.channels,
                snapshot.state + (c.taps - 1 - back) * c.channels);
  }
}

// One head of one text, on its way through the rows.
class DeltaHead {
 public:
  static int64_t scratch_floats(const DeltaNet& net) {
    return (net.columns + 2 * kTokens + 2) * net.depth;
  }

  DeltaHead(const DeltaNet& net, int64_t head, float* scratch)
      : net_(net),
        head_(head),
        own_state_(scratch),
        queries_(own_state_ + net.columns * net.depth),
        keys_(queries_ + kTokens * net.depth),
        query_gains_(keys_ + kTokens * net.depth),
        key_gains_(query_gains_ + net.depth) {
    // An RMS norm gives the length of the root of the depth.
    const auto depth = static_cast<float>(net.depth);
    std::fill_n(query_gains_, net.depth, 1 / depth);
    std::fill_n(key_gains_, net.depth, 1 / std::sqrt(depth));
  }

  void run(const RunningText& text) {
    const int64_t size = net_.depth * net_.columns;
    if (!text.from) std::fill_n(own_state_, size, 0);
    state_ = text.from ? text.from + head_ * size : own_state_;
    row_ = text.rows.begin;
    for (const Snapshot& snapshot : text.snapshots) {
      advance(snapshot.end, snapshot.state + head_ * size);
    }
    advance(text.rows.end, own_state_);
  }

 private:
  static constexpr int64_t kTokens = 64;  // whose queries and keys are prepared at once
  static constexpr float kEpsilon = 1e-6F;

  void advance(int64_t end, float* to) {
    const int64_t depth = net_.depth, columns = net_.columns;
    while (row_ < end) {
      const int64_t tokens = std::min(kTokens, end - row_);
      float decays[kTokens], rates[kTokens];
      for (int64_t t = 0; t < tokens; ++t) {
        const float step = *moved(net_.steps, row_ + t, head_).first + net_.step_biases[head_];
        const float softplus = step > 20 ? step : std::log1p(std::exp(step));
        decays[t] = std::exp(-std::exp(net_.log_speeds[head_]) * softplus);
        rates[t] = 1 / (1 + std::exp(-*moved(net_.writes, row_ + t, head_).first));
      }
      kernels_for()->delta_rule({normalized(net_.queries, tokens, query_gains_, queries_),
                                 normalized(net_.keys, tokens, key_gains_, keys_),
                                 moved(net_.values, row_, head_ * columns), decays, rates, tokens,
                                 depth, columns, state_, to,
                                 moved(net_.out, row_, head_ * columns)});
      row_ += tokens;
      state_ = to;
    }
  }

  In normalized(In all, int64_t tokens, const float* gains, float* to) const {
    const int64_t depth = net_.depth, key_head = head_ / (net_.heads / net_.key_heads);
    kernels_for()->normalize(moved(all, row_, key_head * depth), /*centres=*/false,
                             kEpsilon / static_cast<float>(depth), gains, nullptr, {tokens, depth},
                             {to, depth});
    return {to, depth};
  }

  const DeltaNet& net_;
  const int64_t head_;
  float *const own_state_, *const queries_, *const keys_, *const query_gains_, *const key_gains_;
  const float* state_ = nullptr;
  int64_t row_ = 0;
};

}  // namespace

void convolve(const CausalConvolution& c) {
  if (c.texts.empty()) return;
  parallel(c.texts.back().rows.end, c.channels * c.taps / 4, [&](int64_t begin, int64_t end) {
    for (const RunningText& text : c.texts) {
      const Range rows = {std::max(begin, text.rows.begin), std::min(end, text.rows.end)};
      for (int64_t row = rows.begin; row < rows.end; ++row) convolve_row(c, text, row);
      for (const Snapshot& snapshot : text.snapshots) {
        if (snapshot.end > rows.begin && snapshot.end <= rows.end) save_rows(c, text, snapshot);
      }
    }
  });
}

void mix(const DeltaNet& net) {
  if (net.texts.empty()) return;
  // The texts of a head lie together, so that a thread's even part has long ones and short ones.
  const int64_t texts = std::ssize(net.texts), tokens = net.texts.back().rows.end / texts;
  parallel(net.heads * texts, (tokens + 2) * net.depth * net.columns / 8,
           DeltaHead::scratch_floats(net), [&](int64_t begin, int64_t end, float* scratch) {
             auto work = [&] {
               for (int64_t i = begin; i < end; ++i) {
                 DeltaHead(net, i / texts, scratch).run(net.texts[i % texts]);
               }
             };
             // What a head has nearly forgotten would be denormal, which is slow.
             kernels_for()->without_denormals(
                 [](void* with) { (*static_cast<decltype(work)*>(with))(); }, &work);
           });
}

}  // namespace ndt::kernel
