// Finds how long some cores take to read a model's weights: read BYTES THREADS. It sums that much
// memory.
#include <vector>

#include "serve.h"
#include "vector.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  constexpr size_t kStreams = 4;  // One would not keep the memory busy.
  const size_t length = std::stoul(argv[1]) / sizeof(Floats) / kStreams;
  const int threads = std::stoi(argv[2]);
  const std::vector<Floats> memory(length * kStreams, Floats{} + 1);
  serve({}, [&] {
#pragma omp parallel for num_threads(threads)
    for (int part = 0; part < threads; ++part) {
      Floats sums[kStreams] = {};
      const size_t end = length * (part + 1) / threads;
      for (size_t i = length * part / threads; i < end; ++i) {
#pragma GCC unroll 4
        for (size_t s = 0; s < kStreams; ++s) sums[s] += memory[s * length + i];
      }
      asm volatile("" : : "m"(sums) : "memory");
    }
  });
}
