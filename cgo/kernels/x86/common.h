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

}  // namespace
}  // namespace ndt::kernel
