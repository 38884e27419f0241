// Checks the rounding of rows to bfloat16 and to groups of 8-bit levels.

#include <bit>

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

// Compares a group with the values that it was made from. A short one is filled up with zeros.
void check_group(const Kernels& k, std::vector<double> values, const Quantization* given,
                 const Word* group) {
  const double scale = group[kGroupLevelWords], offset = group[kGroupLevelWords + 1];
  const bool finite = std::ranges::all_of(values, [](double x) { return std::isfinite(x); });
  expect("scale is finite", 0, std::isfinite(scale), finite);
  if (!finite) return;

  values.resize(kGroupValues);
  const auto [low, high] = std::ranges::minmax(values);
  const double want_scale = given ? given->scale : (high - low) / k.largest_uint8;
  const double want_offset = given ? -given->zero * want_scale : low;
  // A step too small to be a normal number may be lost.
  const double lost = !given && want_scale < 0x1p-126 ? high - low : 0;
  expect("scale", 0, scale, want_scale, 1e-6 * std::abs(want_scale) + lost);
  expect("offset", 0, offset, want_offset, 1e-6 * std::abs(want_offset));
  for (int i = 0; i < kGroupValues; ++i) {
    const int level = reinterpret_cast<const uint8_t*>(group)[i];
    expect("level is in range", i, level <= k.largest_uint8, true);
    expect("value", i, level * scale + offset, values[i], 0.501 * std::abs(scale) + lost);
  }
}

void check_groups(const Kernels& k, const Grid& in, Extent extent, const Quantization* given) {
  Array<float> out(extent.rows * pieces(extent.length, kGroupValues) * kGroupWords);
  std::ranges::fill(out, -1);
  k.to_groups(in.in(), extent, given, out.data());
  const Word* group = out.data();
  for (int64_t r = 0; r < extent.rows; ++r) {
    for (int64_t first = 0; first < extent.length; first += kGroupValues, group += kGroupWords) {
      const float* from = in.data() + r * in.step + first;
      const int64_t count = std::min<int64_t>(kGroupValues, extent.length - first);
      check_group(k, {from, from + count}, given, group);
    }
  }
}

}  // namespace

void check_to_bfloat16(const Kernels& k) {
  // Two ties, which round to even in opposite directions, and a number that rounds to infinity.
  constexpr float kSpecial[] = {0x1.01p0F, 0x1.03p0F, 0x1.fffffep127F, 0, NAN, -INFINITY};
  for (const int64_t n : edge_lengths(k)) {
    for (const float special : kSpecial) {
      describe("length %ld", n);
      Grid in(n);
      in.set(0, pick(0, n - 1), special);
      Array<uint16_t> out(n);
      k.to_bfloat16(in.data(), n, out.data());
      for (int64_t i = 0; i < n; ++i) {
        const auto bits = std::bit_cast<uint32_t>(in.data()[i]);
        expect("out", i, std::bit_cast<float>(uint32_t{out[i]} << 16),
               std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000));
      }
    }
  }
}

void check_to_groups(const Kernels& k) {
  // Values are random * spread + centre. They have both signs, one sign or one value, and the last
  // two kinds have sums that overflow and steps that are denormal.
  constexpr struct {
    float spread, centre;
  } kKinds[] = {{1, 0}, {1, 3},        {1, -3},        {0, 0},
                {0, 5}, {1e-3F, 1000}, {1e37F, 2e38F}, {1e-38F, 0}};
  for (const int64_t n : edge_lengths(k)) {
    for (const int64_t rows : {int64_t{1}, int64_t{3}, k.lanes, k.lanes + 1}) {
      const Extent extent = {rows, n};
      for (const auto& kind : kKinds) {
        describe("%ld rows of %ld, kind %ld", rows, n, &kind - kKinds);
        Grid in(extent);
        for (int64_t i = 0; i < rows * n; ++i) {
          in.set(i / n, i % n, real() * kind.spread + kind.centre);
        }
        if (pick(0, 1)) spoil(in, extent);
        check_groups(k, in, extent, nullptr);
      }
      // Given steps are those that the values were made with, so they cover them.
      const int largest = k.largest_uint8;
      const Quantization given = {(pick(0, 3) ? 1 : -1) * (0.02F + real(0.01F)), pick(0, largest)};
      describe("%ld rows of %ld, given steps of sign %ld", rows, n, given.scale < 0 ? -1 : 1);
      Grid in(extent);
      for (int64_t i = 0; i < rows * n; ++i) {
        in.set(i / n, i % n, (pick(0, largest) - given.zero) * given.scale);
      }
      if (pick(0, 1)) spoil(in, extent);
      check_groups(k, in, extent, &given);
    }
  }
}

}  // namespace ndt::kernel
