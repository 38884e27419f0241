// Weights that are rounded to bfloat16 and multiplied as such, two to a word.

#include "cgo/kernels/weights/format.h"

namespace ndt::kernel {
namespace {

float round(In weights, Extent extent, float*, std::byte* stored) {
  const int64_t step = kBFloat16.bytes(kBFloat16.row_words(extent.length));
  for (int64_t tap = 0; tap < extent.rows; ++tap) {
    kernels_for(Numbers::kBFloat16)
        ->to_bfloat16(weights.first + tap * weights.step, extent.length,
                      reinterpret_cast<uint16_t*>(stored + tap * step));
  }
  return 1;
}

void restore(const std::byte* stored, int64_t count, float scale, float* out) {
  kBFloat16Halves.restore(stored, count, scale, out);
}

}  // namespace

// The instruction takes denormals for zero by itself.
constinit const Format kBFloat16 = {.name = "bfloat16",
                                    .numbers = Numbers::kBFloat16,
                                    .bits = 16,
                                    .tiles = &Kernels::bfloat16,
                                    .round = round,
                                    .restore = restore,
                                    .pack = pack_words,
                                    .unpack = unpack_words};

}  // namespace ndt::kernel
