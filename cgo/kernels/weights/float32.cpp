// Weights that are kept and multiplied in float32.

#include <cstring>

#include "cgo/kernels/weights/matrix.h"

namespace ndt::kernel {
namespace {

float round(In weights, Extent extent, float*, std::byte* stored) {
  kernels_for()->activate({}, weights, extent, {reinterpret_cast<Word*>(stored), extent.length});
  return 1;
}

void restore(const std::byte* stored, int64_t count, float, float* out) {
  std::memcpy(out, stored, count * sizeof *out);
}

bool has_denormals(const std::byte* stored, int64_t count) {
  return any_denormal(reinterpret_cast<const Word*>(stored), count);
}

}  // namespace

bool any_denormal(const float* values, int64_t count) {
  using Bits [[gnu::may_alias]] = uint32_t;
  const auto* bits = reinterpret_cast<const Bits*>(values);
  uint32_t found = 0;
#pragma omp simd reduction(| : found)
  for (int64_t i = 0; i < count; ++i) found |= (bits[i] & 0x7f800000) == 0 ? bits[i] : 0;
  return (found & 0x7fffffff) != 0;
}

constinit const Format kFloat32 = {.name = "float32",
                                   .numbers = Numbers::kFloat32,
                                   .bits = 32,
                                   .tiles = &Kernels::float32,
                                   .round = round,
                                   .restore = restore,
                                   .has_denormals = has_denormals,
                                   .pack = pack_words,
                                   .unpack = unpack_words};

}  // namespace ndt::kernel
