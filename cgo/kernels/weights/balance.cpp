// Finding a layer's balance from its weights. Each input's sums are taken in the order of the
// columns, so neither vectors nor parts change them.

#include "cgo/kernels/weights/balance.h"

#include <cmath>

namespace ndt::kernel {
namespace {

// Each of the two signs of a huge input makes its weights at most so many times larger.
constexpr double kMostGrowth = 8;
// A tall weight grows to at most so many usual deviations. The rotation spreads it over one block,
// at a sixteenth of its size, and five bits span only a factor of 42: its output's other weights
// would all be rounded up to the least level.
constexpr double kTallest = 256;

// The root mean square of value(i) over the inputs.
template <class Value>
double typical(int64_t inputs, Value value) {
  double squares = 0;
  for (int64_t i = 0; i < inputs; ++i) squares += value(i) * value(i);
  return std::sqrt(squares / static_cast<double>(inputs));
}

void lower_for(const Survey& layer, float* balance) {
  const auto mean = [&](int64_t i) { return double{layer.sum[i]} / layer.count[i]; };
  const auto deviation = [&](int64_t i) {
    return std::sqrt(std::max(double{layer.squares[i]} / layer.count[i] - mean(i) * mean(i), 0.));
  };
  const double usual_deviation = typical(layer.inputs, deviation);
  if (!std::isnormal(usual_deviation)) return;  // The weights are all alike, or not all finite.

  const auto spread = [&](int64_t i) {
    return std::max(deviation(i), usual_deviation / kMostGrowth);
  };
  const auto height = [&](int64_t i) {
    return std::max(layer.high[i] - mean(i), mean(i) - layer.low[i]);
  };
  const auto peak = [&](int64_t i) { return height(i) / spread(i); };
  const double usual_peak = typical(layer.inputs, peak);
  if (!std::isnormal(usual_peak)) return;
  for (int64_t i = 0; i < layer.inputs; ++i) {
    const double room = kTallest * usual_deviation / height(i);
    const double growth = std::max(usual_deviation / spread(i), 1.) *
                          std::clamp(std::min(peak(i) / usual_peak, room), 1., kMostGrowth);
    balance[i] = std::min(balance[i], static_cast<float>(1 / growth));
  }
}

// Takes some columns at once, since storing the sums costs more than making them.
template <int Columns>
void add_columns(const Survey& survey, const float* weights) {
  const Survey s = survey;
#pragma omp simd
  for (int64_t i = 0; i < s.inputs; ++i) {
    float sum = s.sum[i], squares = s.squares[i], low = s.low[i], high = s.high[i];
#pragma GCC unroll 4
    for (int column = 0; column < Columns; ++column) {
      const float weight = weights[column * s.inputs + i];
      sum += weight;
      squares += weight * weight;
      low = low < weight ? low : weight;
      high = high > weight ? high : weight;
    }
    s.sum[i] = sum;
    s.squares[i] = squares;
    s.low[i] = low;
    s.high[i] = high;
  }
}

}  // namespace

void Survey::clear() const {
  std::fill(count, low, 0);
  std::fill_n(low, inputs, INFINITY);
  std::fill_n(high, inputs, -INFINITY);
}

void Survey::add(const Unpacked& weights, int64_t columns) const {
  constexpr int kTogether = 4;
  const Buffer<float> floats(kTogether * inputs);
  const auto* const stored = static_cast<const std::byte*>(weights.data);
  for (int64_t first = 0; first < columns;) {
    const int64_t some = columns - first < kTogether ? 1 : kTogether;
    weights.format->restore(stored + weights.format->bytes(first * inputs), some * inputs, 1,
                            floats.get());
    (some == 1 ? add_columns<1> : add_columns<kTogether>)(*this, floats.get());
    first += some;
  }
  std::fill_n(count, inputs, count[0] + static_cast<float>(columns));
}

void find_balance(std::span<const Survey> layers, float* balance) {
  std::fill_n(balance, layers[0].inputs, 1);
  for (const Survey& layer : layers) lower_for(layer, balance);
}

}  // namespace ndt::kernel
