// Arrays, random numbers and comparisons for the checks in tester.cpp.

#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <span>
#include <string>
#include <vector>

// Describes the case that is running, for a failure's message.
inline std::string current;
inline int64_t comparisons;

template <class... Values>
void describe(const char* format, Values... values) {
  char text[200];
  std::snprintf(text, sizeof text, format, static_cast<long>(values)...);
  current = text;
}

// Ends the program unless the two are within the tolerance, or are both NaN.
inline void expect(const char* what, int64_t index, double got, double want, double tolerance = 0) {
  ++comparisons;
  if (got == want || (std::isnan(got) && std::isnan(want))) return;
  if (std::isfinite(want) && std::abs(got - want) <= tolerance) return;
  std::printf("%s: %s[%ld] is %.9g, want %.9g within %.2g\n", current.c_str(), what,
              static_cast<long>(index), got, want, tolerance);
  std::exit(1);
}

inline std::mt19937 generator(1);
inline int pick(int low, int high) {
  return low + static_cast<int>(generator() % (high - low + 1));
}
inline float real(float most = 2) { return most * pick(-1000000, 1000000) / 1000000; }

// An array that ends at a protected page, so that reading or writing past it crashes.
template <class T>
class Array : public std::span<T> {
 public:
  explicit Array(int64_t count) {
    const size_t page = getpagesize();
    bytes_ = (count * sizeof(T) / page + 2) * page;
    pages_ = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char* end = static_cast<char*>(pages_) + bytes_ - page;
    if (pages_ == MAP_FAILED || mprotect(end, page, PROT_NONE) != 0) std::abort();
    std::span<T>::operator=({reinterpret_cast<T*>(end) - count, static_cast<size_t>(count)});
  }
  Array(const Array&) = delete;
  ~Array() { munmap(pages_, bytes_); }

 private:
  void* pages_;
  size_t bytes_;
};

struct Random : Array<float> {
  explicit Random(int64_t count, float most = 2) : Array(count) {
    for (float& value : *this) value = real(most);
  }
};

// A sum in double precision. Its rounding in float32 grows with the sizes of its terms.
struct Sum {
  double value = 0, size = 0;
  void add(double term) {
    value += term;
    size += std::abs(term);
  }
};

// What a kernel writes. An element for which nothing is wanted must stay as it was.
struct Output : Random {
  explicit Output(int64_t count) : Random(count) {
    for (const float value : *this) want.push_back({value, 0});
  }
  void check() const {
    for (size_t i = 0; i < size(); ++i) {
      expect("out", i, (*this)[i], want[i].value, 1e-6 * want[i].size);
    }
  }
  std::vector<Sum> want;
};
