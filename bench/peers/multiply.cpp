// Finds a core's peak: multiply FLOPS. It multiplies and adds in registers.
#include "serve.h"
#include "vector.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  constexpr int kSums = 12;  // enough to hide the latency of two units
  const int64_t rounds = std::stol(argv[1]) / (2 * kLanes * kSums);
  serve({}, [&] {
    Floats sums[kSums] = {}, factor = Floats{} + 0.5F;
    asm volatile("" : "+m"(sums), "+m"(factor));
    for (int64_t i = 0; i < rounds; ++i) {
#pragma GCC unroll 12
      for (Floats& sum : sums) sum = sum * factor + factor;
    }
    asm volatile("" : : "m"(sums));
  });
}
