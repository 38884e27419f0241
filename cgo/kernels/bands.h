// How convolutions are cut among threads. These are pure functions, so that a test can simulate
// more cores than its machine has.

#pragma once

#include <vector>

#include "cgo/kernels/images.h"

namespace ndt::kernel {

inline int64_t volume(const Box& box) { return box[0].size() * box[1].size() * box[2].size(); }

// Parts of a direct convolution's output. The input of each is converted, and then multiplied while
// it is in the cache.
struct Bands {
  std::vector<Box> boxes;
  // If so, each thread starts on an even share of them. Otherwise they run in turn, and the
  // threads share the loops inside each.
  bool apart;
};

// Cuts some outputs, whose converted input takes so many words.
Bands cut_bands(const Box& outputs, int64_t words, int64_t threads);

// Even bands of the tiles of Winograd's method, whose terms stay in the cache.
struct TileBands {
  int64_t count;
  bool apart;   // as in Bands
  bool cached;  // Whether the weights stay in the cache too.
};
TileBands cut_tiles(int64_t tiles, int64_t weights, int64_t threads);

// Into how many bands of at most `most` lines a chain cuts each image. It is 0 if that would not
// pay, and the links should each run whole.
int64_t chain_bands(int64_t images, int64_t height, int64_t most, int64_t threads);

// Into how many pieces each line of a depthwise convolution is cut: across, and by its vectors of
// channels.
struct LinePieces {
  int64_t across, by_channels;
};
LinePieces cut_lines(int64_t lines, int64_t width, int64_t vectors, int64_t threads);

}  // namespace ndt::kernel
