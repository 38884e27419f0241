// Checks the rounding of rows to bfloat16 and to 8-bit levels, and their rotation.

#include <bit>

#include "cgo/kernels/weights/rotation.h"
#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

void expect_bounds(Bounds got, const std::vector<float>& values) {
  float low = 0, high = 0, poison = 0;
  for (const float x : values) {
    low = std::min(low, x);
    high = std::max(high, x);
    poison += x * 0;
  }
  expect("low", 0, got.low, low + poison);
  expect("high", 0, got.high, high + poison);
}

// The rotation's definition, one number at a time.
std::vector<float> rotated(std::vector<float> x) {
  x.resize(pieces(x.size(), kSmallestRotation) * kSmallestRotation);
  for (size_t first = 0, size = kLargestRotation; first < x.size(); first += size) {
    while (first + size > x.size()) size /= 2;
    float* const block = &x[first];
    for (size_t i = 0; i < size; ++i) {
      if (RotationSigns::kWords[i / 64] >> i % 64 & 1) block[i] = -block[i];
    }
    for (size_t gap = 1; gap < size; gap *= 2) {
      for (size_t i = 0; i < size; ++i) {
        if (i & gap) continue;
        const float a = block[i], b = block[i + gap];
        block[i] = a + b;
        block[i + gap] = a - b;
      }
    }
    for (size_t i = 0; i < size; ++i) block[i] *= static_cast<float>(1 / std::sqrt(size));
  }
  return x;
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

void check_find_bounds(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (const float centre : {0.F, 3.F, -3.F, 3e38F}) {
      const Extent extent = {pick(1, 3), n};
      describe("%ld rows of %ld, about %ld", extent.rows, n, std::min(centre, 9.F));
      Grid in(extent);
      for (int64_t i = 0; i < extent.rows * n; ++i) in.set(i / n, i % n, real() + centre);
      if (pick(0, 1)) spoil(in, extent);
      std::vector<float> values;
      for (int64_t i = 0; i < extent.rows * n; ++i) values.push_back(in(i / n, i % n));
      expect_bounds(k.find_bounds(in.in(), extent), values);
    }
  }
}

void check_to_levels(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (const float scale : {0.02F, -0.03F, 1e30F, 1e-30F, 0.F}) {
      const int64_t rows = pick(1, 3), words = pieces(n, 4), zero = pick(-128, 255);
      describe("%ld rows of %ld, zero %ld", rows, n, zero);
      Grid in({rows, n});
      std::vector<int> wanted(rows * words * 4, zero);
      for (int64_t i = 0; i < rows * n; ++i) {
        const int steps = pick(-255, 255);
        in.set(i / n, i % n, (steps + real(0.49F)) * scale);
        if (scale != 0) wanted[i / n * words * 4 + i % n] += steps;
      }
      Array<float> out(rows * words);
      k.to_levels(in.in(), {rows, n}, {scale, static_cast<float>(zero)}, {out.data(), words});
      for (size_t i = 0; i < wanted.size(); ++i) {
        expect("level", i, reinterpret_cast<uint8_t*>(out.data())[i], wanted[i] & 0xff);
      }
    }
  }
}

// Stored weights depend on its last bits, so there is no tolerance.
void check_rotate(const Kernels& k) {
  for (int64_t n = 1; n < 3 * kLargestRotation; n += pick(1, 9)) {
    const bool in_place = pick(0, 1);
    describe("length %ld, in place %ld", n, in_place);
    Grid in(n);
    if (pick(0, 7) == 0) spoil(in, {1, n});
    const std::vector<float> want = rotated({in.data(), in.data() + n});
    Array<float> out(want.size());
    std::ranges::fill(out, NAN);
    if (in_place) std::copy_n(in.data(), n, out.data());
    expect_bounds(k.rotate(in_place ? out.data() : in.data(), n, out.data()), want);
    for (size_t i = 0; i < want.size(); ++i) expect("out", i, out[i], want[i]);
  }
}

void check_rotate_products(const Kernels& k) {
  for (int64_t n = 1; n < 3 * kLargestRotation; n += pick(1, 9)) {
    describe("length %ld", n);
    Grid in(n), factors(n);
    if (pick(0, 7) == 0) spoil(in, {1, n});
    std::vector<float> products(n);
    for (int64_t i = 0; i < n; ++i) products[i] = in.data()[i] * factors.data()[i];
    const std::vector<float> want = rotated(products);
    Array<float> out(want.size());
    expect_bounds(k.rotate_products(in.data(), factors.data(), n, out.data()), want);
    for (size_t i = 0; i < want.size(); ++i) expect("out", i, out[i], want[i]);
  }
}

}  // namespace ndt::kernel
