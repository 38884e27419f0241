// Checks the loops over a vocabulary.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {

void check_log_softmax(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (const float spread : {1.F, 30.F, 300.F}) {
      for (const bool spoiled : {false, true}) {
        describe("%ld logits within %ld, spoiled %ld", n, spread, spoiled);
        Grid logits(n);
        for (int64_t i = 0; i < n; ++i) logits.set(0, i, real(spread) - spread);
        if (spoiled) spoil(logits, {1, n});
        double most = -INFINITY, sum = 0;
        for (int64_t i = 0; i < n; ++i) most = std::fmax(most, logits[i]);
        for (int64_t i = 0; i < n; ++i) sum += std::exp(logits[i] - most);
        for (int64_t i = 0; i < n; ++i) {
          Sum result = {0, 1};  // The sum's relative error is an absolute one in its logarithm.
          result.add(logits[i] - most);
          result.add(-std::log(sum));
          logits.want(0, i, result);
        }
        k.log_softmax(logits.data(), n);
        logits.check();
      }
    }
  }
}

void check_first_above(const Kernels& k) {
  expect("place in nothing", 0, k.first_above(Array<float>(0).data(), 0, -1), 0);
  for (const int64_t n : edge_lengths(k, 17)) {
    for (int64_t place = 0; place <= n; ++place) {
      describe("place %ld of %ld", place, n);
      const float floor = pick(0, 3) ? real() : -INFINITY;
      Array<float> in(n);
      for (int64_t i = 0; i < n; ++i) in[i] = i < place ? floor - pick(0, 1) : real();
      if (place < n) in[place] = pick(0, 1) ? std::nextafter(floor, INFINITY) : NAN;
      expect("place", 0, k.first_above(in.data(), n, floor), place);
    }
  }
}

}  // namespace ndt::kernel
