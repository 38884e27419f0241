// How AVX2 and AVX-512 multiply 8-bit integers. A row's are unsigned, and the weights' signed.

#pragma once

#include "cgo/kernels/simd/tiles.h"

namespace ndt::kernel {
namespace {

struct VnniMultiplier : ByWords {
  using OfWords = VnniMultiplier;
  static constexpr Numbers kNumbers = Numbers::kInt8;
  static constexpr int kLowestLevel = 0, kHighestLevel = 255;

  static Floats add(Floats sum, Floats row, Floats weights) {
    return add_products_of_bytes(sum, row, weights);
  }
  static Floats add_shorts(Floats sum, Floats row, Floats weights) {
    return add_products_of_shorts(sum, row, weights);
  }
};

// Without VNNI. With intrinsics, GCC would keep many products at once and spill the sums.
struct PairMultiplier : ByWords {
  using OfWords = PairMultiplier;
  static constexpr Numbers kNumbers = Numbers::kInt8;
  // vpmaddubsw adds two products in 16 bits. Higher levels could overflow that sum.
  static constexpr int kLowestLevel = 0, kHighestLevel = 127;
  static constexpr Ints kOnes = Ints{} + 0x10001;  // The largest tile has no register for them.

  static Floats add(Floats sum, Floats row, Floats weights) {
    Floats products;
    asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(row), "v"(weights), "m"(kOnes));
    return sum;
  }
  static Floats add_shorts(Floats sum, Floats row, Floats weights) {
    Floats products;
    asm volatile("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                 : "+v"(sum), "=&v"(products)
                 : "v"(row), "vm"(weights));
    return sum;
  }
};

}  // namespace
}  // namespace ndt::kernel
