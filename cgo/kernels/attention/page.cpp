// Storing keys and values in pages, and keeping them within the range of float16.

#include "cgo/kernels/attention/page.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace ndt::kernel {
namespace {

// In float16, a number under the first has fewer bits than a bfloat16, and one over the second is
// infinite.
constexpr float kLeastHalf = 0x1p-17F, kMostHalf = 65504;
// The largest number of a vector that is scaled gets this exponent, which leaves the most room
// below it.
constexpr int kPeakExponent = 14;

float two_to_the(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

// Returns the power of 2 to divide a vector by. That is 0 if it fits as it is, so that most pages
// need no rescaling.
int exponent_for(const float* x, int64_t count) {
  int misfits = 0;
#pragma omp simd reduction(| : misfits)
  for (int64_t i = 0; i < count; ++i) {
    const float size = std::abs(x[i]);
    misfits |= (size > kMostHalf) | ((size < kLeastHalf) & (size > 0));
  }
  if (!misfits) return 0;
  float peak = 0;
  for (int64_t i = 0; i < count; ++i) peak = std::max(peak, std::abs(x[i]));
  return std::isfinite(peak) ? std::max(-126, std::ilogb(peak) - kPeakExponent) : 0;
}

// Returns a token's key or value as the elements of a page, and notes its exponent there.
template <class Element>
const char* elements(const Stored& to, int64_t place, const float* from, int64_t features,
                     float* scratch) {
  if constexpr (sizeof(Element) == sizeof(float)) return reinterpret_cast<const char*>(from);
  const int exponent = exponent_for(from, features);
  to.exponents[place] = static_cast<int8_t>(exponent);
  const float factor = two_to_the(-exponent);
  const int64_t padded = round_up(features, to.panels.kernels->panel_width);
#pragma omp simd
  for (int64_t i = 0; i < features; ++i) scratch[i] = from[i] * factor;
  std::fill(scratch + features, scratch + padded, 0);
  to.panels.kernels->as_float16.narrow(scratch, padded, reinterpret_cast<uint16_t*>(scratch));
  return reinterpret_cast<const char*>(scratch);
}

template <class Element>
void store_as(const Stored& keys, const Stored& values, int64_t place, const float* key,
              const float* value, float* scratch) {
  const Panels &k = keys.panels, &v = values.panels;
  const int64_t width = k.kernels->panel_width, features = v.columns;
  const auto put = [](Word* panel, int64_t index, const char* from, int64_t count) {
    std::memcpy(reinterpret_cast<Element*>(panel) + index, from, count * sizeof(Element));
  };
  const char* from = elements<Element>(keys, place, key, features, scratch);
  Word* const panel = k.panel(place - place % width);
  for (int64_t i = 0, lane = place % width; i < features; ++i)
    put(panel, i * width + lane, from + i * sizeof(Element), 1);
  from = elements<Element>(values, place, value, features, scratch);
  for (int64_t i = 0; i < features; i += width)
    put(v.panel(i), place * v.width(i), from + i * sizeof(Element), std::min(width, features - i));
}

}  // namespace

void HeadPages::store(int64_t token, const float* key, const float* value, float* scratch) const {
  const auto as = keys_.format != &kFloat32 ? store_as<uint16_t> : store_as<float>;
  as(keys(token), values(token), token % kPageTokens, key, value, scratch);
}

void Stored::rescale(Out rows, Extent extent) const {
  static constexpr int8_t kNone[kPageTokens] = {};
  if (!exponents || std::memcmp(exponents, kNone, extent.length) == 0) return;
  float factors[kPageTokens];
#pragma omp simd
  for (int64_t i = 0; i < extent.length; ++i) factors[i] = two_to_the(exponents[i]);
  panels.kernels->combine(Arithmetic::kMultiply, {{rows.first, rows.step}}, {{factors, 0}}, extent,
                          rows);
}

}  // namespace ndt::kernel
