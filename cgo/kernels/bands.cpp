// Choosing how to cut convolutions among threads.

#include "cgo/kernels/bands.h"

#include <numeric>

namespace ndt::kernel {
namespace {

// Cuts a box into about so many parts, along its outermost axes.
void cut(Box box, int64_t parts, int axis, std::vector<Box>& out) {
  if (parts == 1 || axis == 3) return out.push_back(box);
  const Range whole = box[axis];
  const int64_t here = std::min(parts, whole.size());
  for (int64_t i = 0; i < here; ++i) {
    box[axis] = whole.part(i, here);
    cut(box, Range{0, parts}.part(i, here).size(), axis + 1, out);
  }
}

std::vector<Box> cut(const Box& box, int64_t parts) {
  std::vector<Box> boxes;
  cut(box, parts, 0, boxes);
  return boxes;
}

// Whether the thread with the most pixels has little more than the mean.
bool is_even(const std::vector<Box>& boxes, int64_t pixels, int64_t threads) {
  for (int64_t thread = 0; thread < threads; ++thread) {
    const Range own = Range{0, std::ssize(boxes)}.part(thread, threads);
    int64_t share = 0;
    for (int64_t i = own.begin; i < own.end; ++i) share += volume(boxes[i]);
    if (4 * share * threads > 5 * pixels) return false;
  }
  return true;
}

}  // namespace

Bands cut_bands(const Box& outputs, int64_t words, int64_t threads) {
  // Each band fetches the weights again, so it must have enough pixels to repay that.
  constexpr int64_t kBandWords = 32768, kFewestPixels = 120;
  const int64_t pixels = volume(outputs);
  const int64_t count =
      std::clamp<int64_t>(pixels / kFewestPixels, 1, divide_up(words, kBandWords));
  if (pixels >= threads * kFewestPixels) {
    std::vector<Box> boxes = cut(outputs, round_up(count, threads));
    if (is_even(boxes, pixels, threads)) return {std::move(boxes), true};
  }
  return {cut(outputs, divide_up(count, threads)), false};
}

TileBands cut_tiles(int64_t tiles, int64_t weights, int64_t threads) {
  // Each band reads all the weights. Where those do not stay in the cache, it must be long.
  constexpr int64_t kCachedWords = 200000, kShortBand = 24, kLongBand = 66;
  const bool cached = weights <= kCachedWords;
  const int64_t most = cached ? kShortBand : kLongBand;
  if (2 * tiles < threads * most) return {1, false, false};
  return {round_up(divide_up(tiles, most), threads), true, cached};
}

int64_t chain_bands(int64_t images, int64_t height, int64_t most, int64_t threads) {
  // A thread makes the lines at the ends of its share again, so that must be long.
  constexpr int64_t kFewestLines = 8;
  if (images * height <= most || images * height < kFewestLines * threads) return 0;
  const int64_t bands = round_up(divide_up(height, most), threads / std::gcd(images, threads));
  return bands <= height ? bands : 0;
}

LinePieces cut_lines(int64_t lines, int64_t width, int64_t vectors, int64_t threads) {
  // A long line, as of a sound, is cut across. A short one would lose by that.
  constexpr int64_t kLongestPiece = 256, kFewestTasks = 8;  // for each thread
  const int64_t across = divide_up(width, kLongestPiece), tasks = lines * across;
  if (4 * round_up(tasks, threads) <= 5 * tasks) return {across, 1};
  // Equal pieces keep the threads' shares even.
  int64_t by_channels = std::min(vectors, divide_up(kFewestTasks * threads, tasks));
  while (vectors % by_channels != 0) ++by_channels;
  return {across, by_channels};
}

}  // namespace ndt::kernel
