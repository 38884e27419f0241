// The pieces of a matrix product that stay in the caches: a block of rows, by a slice of the depth,
// by a panel of columns.

#pragma once

#include "cgo/kernels/product.h"
#include "cgo/kernels/split.h"

namespace ndt::kernel {

// With more rows, widening a panel once costs less than widening it in each tile.
inline constexpr int64_t kMostRowsUnwidened = 2 * kFewRows;

// Some rows of a product: where each is read, and the stretches in which they are written.
struct Block {
  struct Stretch {
    int64_t count;
    float* out;
    const float* residual;
  };

  void find(const Product& p, Range range);

  int64_t count, stretch_count;
  const Word* rows[kLongBlockRows];
  Quantization steps[kLongBlockRows];
  Stretch stretches[kLongBlockRows];
};

// The part of the depth that a tile sums at once: some whole runs, or a piece of one.
class Slices {
 public:
  struct Slice {
    Run piece;
    const Run* runs;  // null for the piece
    int64_t run_count, run_length;
    // The first adds the bias and the residual, a later one may add to what the others have left in
    // the output, and the last applies the activation.
    bool opens, closes, resumes = !opens;
  };

  // A single run is cut into so many slices, and others as their lengths allow.
  Slices(const Product& p, int64_t wanted);

  Slice operator[](int64_t i) const {
    const bool opens = i == 0, closes = i == count - 1;
    if (piece_ == length_) {
      const Range some = Range{0, std::ssize(runs_)}.part(i, count);
      return {runs_[some.begin], &runs_[some.begin], some.size(), length_, opens, closes};
    }
    const int64_t pieces = count / std::ssize(runs_), k = i % pieces * piece_;
    const Run run = runs_[i / pieces];
    return {{run.offset + k, run.depth + k}, nullptr, 1,
            std::min(piece_, length_ - k),   opens,   closes};
  }

  int64_t count = 1;

 private:
  std::span<const Run> runs_;
  int64_t length_, piece_;
};

// Multiplies a slice of a block by the panel that starts at `column`, and fetches ahead meanwhile.
// `widened` has room for the slice in 8 bits, if the weights can be widened and the rows are many.
void multiply_panel(const Product& p, const Block& block, const Slices::Slice& slice,
                    int64_t column, Ahead ahead, Word* widened);

}  // namespace ndt::kernel
