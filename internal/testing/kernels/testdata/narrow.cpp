// Checks the narrowing of weights, by reading them back as table.h describes.

#include "narrow.h"

#include "checks.h"

namespace ndt::kernel {
namespace {

auto kernel_for(const Kernels& k, Precision precision) {
  return k.narrow[static_cast<int>(precision) - (kPrecisions - kNarrowPrecisions)];
}

void check_halves(const Kernels& k, Precision precision) {
  // Every 16-bit float but NaN comes back as it was.
  describe("every value");
  Array<float> in(1 << 16), out(1 << 15);
  for (uint32_t bits = 0; bits < in.size(); ++bits) in[bits] = half_value(precision, bits);
  kernel_for(k, precision)(in.data(), in.size(), out.data());
  for (size_t i = 0; i < in.size(); ++i) {
    expect("half", i, half_value(precision, reinterpret_cast<uint16_t*>(out.data())[i]), in[i]);
  }
}

// The root of the mean squared error is at most `allowed` of the largest weight's size.
void check_blocks(const Kernels& k, Precision precision, double allowed) {
  for (const int64_t groups : {1, 2, 5}) {
    describe("%ld groups", groups);
    const int64_t width = k.panel_width, words = weight_words(precision, kGroupWords);
    Array<float> in(groups * kGroupValues * width), out(groups * words * width);
    const float sizes[] = {1, 1e-30F, 1e30F, 0, 1e-42F, 1, 1};
    for (size_t i = 0; i < in.size(); ++i) {
      const int kind = i % width % 7;
      in[i] = (kind == 6 ? -1 : real() * real()) * sizes[kind];
    }
    for (int i = 0; i < 3; ++i) in[pick(0, 31) * width + 5 + 7 * (i % 2)] = kNotFinite[i];
    kernel_for(k, precision)(in.data(), in.size(), out.data());
    for (int64_t i = 0; i < groups * width; ++i) {
      const Word* block = &out[i / width * words * width + i % width];
      const float scale = block[(words - 1) * width];
      double largest = 0, squares = 0, poison = 0;
      int sum = 0;
      for (int j = 0; j < kGroupValues; ++j) {
        const double weight = in[(i / width * kGroupValues + j) * width + i % width];
        const int level = block_level(precision, block, width, j);
        largest = std::max(largest, std::abs(weight));
        squares += std::pow(level * double{scale} - weight, 2);
        poison += weight * 0;
        sum += level;
      }
      expect("error", i, std::sqrt(squares / kGroupValues), poison, allowed * largest + 1e-38);
      expect("denormal scale", i, std::fpclassify(scale) == FP_SUBNORMAL, false);
      expect("sum", i,
             static_cast<int>(std::bit_cast<uint32_t>(scale) & kBlockSumMask) - kBlockSumBias, sum);
    }
  }
}

}  // namespace

void check_to_halves_bfloat16(const Kernels& k) { check_halves(k, Precision::kHalvesBFloat16); }
void check_to_halves_float16(const Kernels& k) { check_halves(k, Precision::kHalvesFloat16); }
void check_to_blocks8(const Kernels& k) { check_blocks(k, Precision::kBlocks8, 0.4 / 127); }
void check_to_blocks4(const Kernels& k) { check_blocks(k, Precision::kBlocks4, 0.05); }

}  // namespace ndt::kernel
