// Arrays, random numbers and comparisons for the checks.

#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <span>
#include <vector>

#include "cgo/kernels/table.h"

namespace ndt::kernel {

// Describes the case that is running, for a failure's message.
inline char current[300];
inline int64_t comparisons;

template <class... Values>
void describe(const char* format, Values... values) {
  std::snprintf(current, sizeof current, format, static_cast<long>(values)...);
}

// Ends the program unless the two are within the tolerance, or are both NaN.
inline void expect(const char* what, int64_t index, double got, double want, double tolerance = 0) {
  ++comparisons;
  if (got == want || (std::isnan(got) && std::isnan(want))) return;
  if (std::isfinite(want) && std::isfinite(got) && std::abs(got - want) <= tolerance) return;
  std::printf("%s: %s[%ld] is %.9g, want %.9g within %.2g\n", current, what,
              static_cast<long>(index), got, want, tolerance);
  std::exit(1);
}

inline std::mt19937 generator(1);
inline int pick(int low, int high) {
  return low + static_cast<int>(generator() % (high - low + 1));
}
inline float real(float most = 2) { return most * pick(-1000000, 1000000) / 1000000; }

inline constexpr float kNotFinite[] = {NAN, INFINITY, -INFINITY};

inline int64_t pieces(int64_t count, int64_t size) { return (count + size - 1) / size; }

// One below, at and one above each whole number of vectors, up to `vectors`.
inline std::vector<int64_t> edge_lengths(const Kernels& k, int64_t vectors = 9) {
  std::vector<int64_t> lengths = {1, 2, 3};
  for (int64_t n = k.lanes; n <= vectors * k.lanes; n += k.lanes) {
    for (const int64_t length : {n - 1, n, n + 1}) lengths.push_back(length);
  }
  return lengths;
}

// An array that ends at a protected page, so that reading or writing past it crashes. NaNs lie
// before it, which spoil a sum that reads them, and which must still be there in the end.
template <class T>
class Array : public std::span<T> {
 public:
  explicit Array(int64_t count) {
    const size_t page = getpagesize();
    bytes_ = ((count * sizeof(T) + kGuardBytes) / page + 2) * page;
    pages_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* end = static_cast<char*>(pages_) + bytes_ - page;
    if (pages_ == MAP_FAILED || mprotect(end, page, PROT_NONE) != 0) std::abort();
    std::span<T>::operator=({reinterpret_cast<T*>(end) - count, static_cast<size_t>(count)});
    std::memset(guard(), 0xff, kGuardBytes);
  }
  Array(const Array&) = delete;
  ~Array() {
    const uint8_t* bytes = guard();
    for (int i = 0; i < kGuardBytes; ++i) {
      if (bytes[i] != 0xff) expect("byte before an array", i - kGuardBytes, bytes[i], 0xff);
    }
    munmap(pages_, bytes_);
  }

 private:
  static constexpr int kGuardBytes = 256;
  uint8_t* guard() const { return reinterpret_cast<uint8_t*>(this->data()) - kGuardBytes; }

  void* pages_;
  size_t bytes_;
};

// A sum in double precision. Its rounding in float32 grows with the sizes of its terms.
struct Sum {
  double value = 0, size = 0;
  void add(double term) {
    value += term;
    size += std::abs(term);
  }
};

// Rows of random floats, for a kernel to read or write. There may be gaps between the rows.
class Grid {
 public:
  explicit Grid(Extent extent, int64_t gap = pick(0, 2))
      : step(extent.length + gap), values_(std::max<int64_t>(extent.rows * step - gap, 0)) {
    wanted_.reserve(values_.size());
    for (float& value : values_) wanted_.push_back({value = real(), 0});
  }
  explicit Grid(int64_t length) : Grid({1, length}, 0) {}

  float* data() const { return values_.data(); }
  In in() const { return {data(), step}; }
  Out out() const { return {data(), step}; }

  double operator()(int64_t row, int64_t column) const { return data()[row * step + column]; }
  double operator[](int64_t column) const { return data()[column]; }
  void set(int64_t row, int64_t column, float value) {
    want(row, column, {data()[row * step + column] = value, 0});
  }

  // Says what the kernel should write. Every other element must stay as it was.
  void want(int64_t row, int64_t column, Sum sum) { wanted_[row * step + column] = sum; }
  void check(const char* what = "out") const {
    for (size_t i = 0; i < values_.size(); ++i) {
      expect(what, i, values_[i], wanted_[i].value, 1e-6 * wanted_[i].size);
    }
  }

  const int64_t step;

 private:
  Array<float> values_;
  std::vector<Sum> wanted_;
};

// A channels-last image. Its pixels and its lines may have gaps between them.
struct Image : Grid {
  Image(int64_t height, int64_t width, int64_t channels, int64_t margin = pick(0, 1))
      : Grid({height > 0 && width > 0 ? height * (width + margin) - margin : 0, channels}),
        window{data(), height, width, (width + margin) * step, step} {}

  // Returns the row of the grid that holds a pixel.
  int64_t pixel(int64_t y, int64_t x) const { return y * window.line_step / step + x; }

  const Window window;
};

// Puts a NaN or an infinity somewhere in a grid.
inline void spoil(Grid& grid, Extent extent) {
  const int row = pick(0, extent.rows - 1), column = pick(0, extent.length - 1);
  grid.set(row, column, kNotFinite[pick(0, 2)]);
}

}  // namespace ndt::kernel
