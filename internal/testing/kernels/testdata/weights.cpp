// Checks the narrowing and widening of weights.

#include "weights.h"

#include "checks.h"

namespace ndt::kernel {
namespace {

// Calls check(first, count) for stretches of every edge length, which cover all 16-bit floats.
template <class Check>
void each_stretch(const Kernels& k, Check check) {
  const std::vector<int64_t> lengths = edge_lengths(k, 40);
  for (int64_t first = 0, i = 0, count; first < 1 << 16; first += count, ++i) {
    count = std::min((1 << 16) - first, lengths[i % lengths.size()]);
    describe("%ld values from %ld", count, first);
    check(first, count);
  }
}

void check_narrowing(const Kernels& k, Halves halves, float (*value)(uint32_t)) {
  each_stretch(k, [&](int64_t first, int64_t count) {
    Array<float> in(count);
    Array<uint16_t> out(count);
    for (int64_t i = 0; i < count; ++i) in[i] = value(first + i);
    halves.narrow(in.data(), count, out.data());
    for (int64_t i = 0; i < count; ++i) expect("half", i, value(out[i]), in[i]);
  });
}

void check_widening(const Kernels& k, Halves halves, float (*value)(uint32_t)) {
  each_stretch(k, [&](int64_t first, int64_t count) {
    Array<uint16_t> in(count);
    Array<float> out(count);
    for (int64_t i = 0; i < count; ++i) in[i] = first + i;
    halves.widen(in.data(), count, out.data());
    for (int64_t i = 0; i < count; ++i) expect("float", i, out[i], value(in[i]));
  });
}

}  // namespace

void check_narrow_bfloat16(const Kernels& k) { check_narrowing(k, k.as_bfloat16, bfloat16_value); }
void check_widen_bfloat16(const Kernels& k) { check_widening(k, k.as_bfloat16, bfloat16_value); }
void check_narrow_float16(const Kernels& k) { check_narrowing(k, k.as_float16, float16_value); }
void check_widen_float16(const Kernels& k) { check_widening(k, k.as_float16, float16_value); }

void check_widen_five_bits(const Kernels& k) {
  for (const int64_t blocks : {1, 2, 9}) {
    describe("%ld blocks", blocks);
    const int64_t width = k.panel_width, values = blocks * kBlockValues;
    Array<float> panel(blocks * kBlockWords * width), out(values / 4 * width);
    for (Word& word : panel) word = std::bit_cast<float>(uint32_t(pick(0, 3) ? generator() : 0));
    k.widen_five_bits(panel.data(), values / 4, out.data());
    for (int64_t i = 0; i < values * width; ++i) {
      expect("level", i, int8_level(k, out.data(), width, i % width, i / width),
             five_bit_level(k, panel.data(), width, i % width, i / width));
    }
  }
}

}  // namespace ndt::kernel
