// Checks the loops that sum along rows or columns: norms.

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

// Moves values far from zero, where a variance from the sum of squares would cancel.
void move_away(Grid& grid, Extent extent) {
  for (int64_t r = 0; r < extent.rows; ++r) {
    for (int64_t c = 0; c < extent.length; ++c) grid.set(r, c, grid(r, c) + 300);
  }
}

void check_one_norm(const Kernels& k, Extent extent, bool centres, bool gains, bool shifts) {
  const auto [rows, n] = extent;
  const bool in_place = pick(0, 1);
  const float epsilon = pick(0, 1) ? 1e-5F : 0.5F;
  describe("%ld rows of %ld, centres %ld, gain %ld, shift %ld, in place %ld", rows, n, centres,
           gains, shifts, in_place);
  const Grid gain(n), shift(n);
  Grid in(extent), apart(extent), &out = in_place ? in : apart;
  if (pick(0, 2) == 0) move_away(in, extent);
  if (pick(0, 2) == 0) spoil(in, extent);
  for (int64_t r = 0; r < rows; ++r) {
    Sum mean;
    double variance = 0;
    for (int64_t c = 0; centres && c < n; ++c) mean.add(in(r, c) / n);
    for (int64_t c = 0; c < n; ++c) variance += std::pow(in(r, c) - mean.value, 2) / n;
    for (int64_t c = 0; c < n; ++c) {
      const double factor = (gains ? gain[c] : 1) / std::sqrt(variance + epsilon);
      Sum sum = {0, mean.size * std::abs(factor)};
      sum.add((in(r, c) - mean.value) * factor);
      if (shifts) sum.add(shift[c]);
      out.want(r, c, sum);
    }
  }
  k.normalize(in.in(), centres, epsilon, gains ? gain.data() : nullptr,
              shifts ? shift.data() : nullptr, extent, out.out());
  out.check();
}

}  // namespace

void check_normalize(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (int options = 0; options < 8; ++options) {
      check_one_norm(k, {pick(1, 9), n}, options & 1, options & 2, options & 4);
    }
  }
}

void check_moments(const Kernels& k) {
  for (const int64_t n : edge_lengths(k)) {
    for (const int64_t rows : {1, 2, 7, 33}) {
      for (const bool spreads : {false, true}) {
        describe("%ld rows of %ld, spread %ld", rows, n, spreads);
        Grid in({rows, n}), mean(n), spread(n);
        if (pick(0, 1)) move_away(in, {rows, n});
        if (pick(0, 1)) spoil(in, {rows, n});
        for (int64_t c = 0; c < n; ++c) {
          Sum centre, squares;
          for (int64_t r = 0; r < rows; ++r) centre.add(in(r, c) / rows);
          for (int64_t r = 0; r < rows; ++r) squares.add(std::pow(in(r, c) - centre.value, 2));
          // An error in the mean adds its square for each row.
          squares.size += 1e-6 * rows * centre.size * centre.size;
          mean.want(0, c, centre);
          if (spreads) spread.want(0, c, squares);
        }
        k.moments(in.in(), {rows, n}, mean.data(), spreads ? spread.data() : nullptr);
        mean.check("mean");
        spread.check("spread");
      }
    }
  }
}

}  // namespace ndt::kernel
