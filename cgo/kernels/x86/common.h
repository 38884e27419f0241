// What is alike in AVX2 and AVX-512. The file that includes this one first defines Floats and Ints.

#pragma once

#include <immintrin.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {
namespace {

[[gnu::always_inline]] inline void settle(Floats& v) { asm volatile("" : "+v"(v)); }

void without_denormals(void (*work)(void*), void* with) {
  const struct Restore {
    ~Restore() { _mm_setcsr(mode); }
    unsigned mode;
  } before = {_mm_getcsr()};
  _mm_setcsr(before.mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  work(with);
}

// Multiplies 8-bit integers without VNNI. With intrinsics, GCC would keep many products at once
// and spill the sums.
struct PairMultiplier {
  static constexpr Precision kPrecision = Precision::kInt8;
  // vpmaddubsw adds two products in 16 bits. Levels above this could overflow that sum.
  static constexpr int kLargestUint8 = 127;

  static Floats first(Floats row, Floats weights) {
    Floats products;
    asm volatile("vpmaddubsw %2, %1, %0; vpmaddwd %3, %0, %0"
                 : "=&v"(products)
                 : "v"(row), "vm"(weights), "vm"(Ints{} + 0x10001));
    return products;
  }

  static Floats add(Floats sum, Floats row, Floats weights) {
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum) : "v"(first(row, weights)));
    return sum;
  }
};

}  // namespace
}  // namespace ndt::kernel
