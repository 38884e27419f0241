// The softmax of a query's scores over all of a source's pages, which attention itself never holds.

#include "cgo/kernels/attention/shares.h"

#include "cgo/kernels/attention/driver.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// `scores` has room for whole pages, and the driver's scratch follows it.
void add_head(const PagedAttention& a, const TextSlice& slice, int64_t row, int64_t head,
              float* scores) {
  const PageLayout& layout = a.layout;
  const int64_t room = round_up(slice.keys, kPageTokens);
  const In query = {a.query.first + row * a.query.step + head * layout.features, a.query.step};
  Driver driver(layout, a.scoring, {{0, 1}, {head, head + 1}, query}, scores + room);
  const auto page = [&](int64_t key) -> const Word* {
    return key < slice.keys ? slice.pages[key / kPageTokens] + head * layout.words : nullptr;
  };
  alignas(64) float most[kMostQueryRows], sum[kMostQueryRows], step[kMostQueryRows];
  float largest = kLowestScore;
  for (int64_t key = 0; key < slice.keys; key += kPageTokens) {
    const Range keys = {key, std::min(key + kPageTokens, slice.keys)};
    const In found = driver.find_scores({page(key), keys, page(key + kPageTokens)}, most);
    std::copy_n(found.first, keys.size(), scores + key);
    largest = std::max(largest, most[0]);
  }
  std::fill(scores + slice.keys, scores + room, kLowestScore);
  std::fill_n(most, kMostQueryRows, largest);
  layout.kernels.float32_pages.share({scores, 0}, {1, room}, nullptr, {most, sum, step});
  float* const out = a.out.first + row * a.out.step;
  layout.kernels.blend({out, 0}, 1, {scores, 0}, 1 / sum[0], {1, slice.keys}, {out, 0});
}

}  // namespace

void add_shares(const PagedAttention& a, std::span<const int64_t> heads) {
  std::vector<const TextSlice*> rows;
  for (const TextSlice& slice : a.slices) rows.insert(rows.end(), slice.count, &slice);
  const int64_t keys = a.out.step;
  parallel(std::ssize(rows), std::ssize(heads) * keys * a.layout.features / 8,
           round_up(keys, kPageTokens) + Driver::scratch_floats(a.layout, 1),
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t row = begin; row < end; ++row) {
               for (const int64_t head : heads) add_head(a, *rows[row], row, head, scratch);
             }
           });
}

}  // namespace ndt::kernel
