// Choosing how to cut a matrix product among threads.

#include "cgo/kernels/split.h"

namespace ndt::kernel {
namespace {

// Besides its sums, a thread pays for the weights and the rows that it must fetch.
constexpr int64_t kWeightCost = 10, kRowCost = 20;  // in multiplications

int64_t cost_of(int64_t rows, int64_t columns) {
  return (rows + kWeightCost) * (columns + kRowCost);
}

// The most tasks that a thread gets, over the mean, on the worst of the usual servers.
double unevenness(int64_t tasks) {
  constexpr int64_t kMostThreads = 64;  // What is even for these is even for 16 and 32.
  return static_cast<double>(round_up(tasks, kMostThreads)) / static_cast<double>(tasks);
}

}  // namespace

int64_t ProductShape::slices() const {
  // Shorter slices would slow a product of many rows by more than a few hundredths.
  constexpr int64_t kShortestSlice = 192;
  int64_t best = divide_up(depth, kDepthBlock);
  if (!for_few_rows) return best;
  for (int64_t more = best + 1; more <= depth / kShortestSlice; ++more) {
    if (unevenness(panels * best) <= 1.2) break;
    if (unevenness(panels * more) < unevenness(panels * best)) best = more;
  }
  return best;
}

Split split_product(const ProductShape& shape, int64_t threads) {
  if (threads == 1) return {1, 1, 1};
  Split best = {};
  int64_t least = INT64_MAX;
  for (int64_t parts = 1; parts <= std::min(threads, shape.panels); ++parts) {
    const int64_t rows = divide_up(shape.rows, threads / parts);
    const int64_t columns = std::min(shape.columns, divide_up(shape.panels, parts) * shape.width);
    const int64_t cost = cost_of(rows, columns), row_parts = divide_up(shape.rows, rows);
    if (cost >= least) continue;
    best = {row_parts * parts, row_parts, parts};
    least = cost;
  }
  // The slices' sums must then be added, which takes the threads a second meeting.
  const int64_t slices = shape.slices(), tasks = shape.panels * slices;
  const int64_t share = divide_up(tasks, threads);
  const int64_t cost = cost_of(shape.rows, share * shape.width / slices);
  if (slices == 1 || shape.rows > kLongBlockRows || cost + cost / 8 >= least) return best;
  return {divide_up(tasks, share), 0, 0};
}

}  // namespace ndt::kernel
