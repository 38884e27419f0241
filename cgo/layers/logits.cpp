// Lends Go the loops over a vocabulary, which it runs on a step's logits to choose tokens.

#include <cmath>

#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

std::span<float> read_logits(Reader& in) {
  auto* const first = reinterpret_cast<float*>(in.integer());
  return {first, static_cast<size_t>(in.integer())};
}

}  // namespace

// address, count ->
NDT_ENTRY(logits_log_softmax) {
  const std::span<float> logits = read_logits(in);
  supported(kFloat32);
  kernels_for()->log_softmax(logits.data(), std::ssize(logits));
}

// address, count, how many are wanted -> the places of so many that are above minus infinity, the
// largest first, and the first of equals first; or else that of the first NaN alone
NDT_ENTRY(logits_largest) {
  const std::span<const float> logits = read_logits(in);
  const int64_t count = std::ssize(logits), wanted = in.integer();
  supported(kFloat32);
  const auto first_above = kernels_for()->first_above;
  const auto is_larger = [&](int64_t a, int64_t b) { return logits[a] > logits[b]; };
  c10::SmallVector<int64_t, 64> places;
  float floor = -INFINITY;
  for (int64_t i = 0; wanted > 0; ++i) {
    i += first_above(logits.data() + i, count - i, floor);
    if (i == count) break;
    if (std::isnan(logits[i])) return out.integer(i);
    if (std::ssize(places) == wanted) places.pop_back();
    places.insert(std::upper_bound(places.begin(), places.end(), i, is_larger), i);
    if (std::ssize(places) == wanted) floor = logits[places.back()];
  }
  for (const int64_t place : places) out.integer(place);
}

}  // namespace ndt::layers
