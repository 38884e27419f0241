// Finds how long a core takes to read a model's weights: read BYTES. It sums that much memory.
#include <vector>

#include "serve.h"
#include "vector.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  constexpr size_t kStreams = 4;  // One would not keep the memory busy.
  const size_t length = std::stoul(argv[1]) / sizeof(Floats) / kStreams;
  const std::vector<Floats> memory(length * kStreams, Floats{} + 1);
  serve({}, [&] {
    Floats sums[kStreams] = {};
    for (size_t i = 0; i < length; ++i) {
#pragma GCC unroll 4
      for (size_t s = 0; s < kStreams; ++s) sums[s] += memory[s * length + i];
    }
    asm volatile("" : : "m"(sums) : "memory");
  });
}
