// The weights of matrix products, in the form that tiles read.

#pragma once

#include "cgo/kernels/images.h"
#include "cgo/kernels/weights/format.h"

namespace ndt::kernel {

// The right-hand side of a product, in panels of columns that a tile reads straight through.
// It does not own its memory.
struct Panels {
  const Format* format;
  int64_t columns, depth;  // the depth is in a row's words
  Word* words = nullptr;
  const float* bias = nullptr;
  bool has_denormals = false;
  const Kernels* kernels = kernels_for(format->numbers);
  float *scales = nullptr, *totals = nullptr;  // as in a Tile
  // Its products mostly have few rows, and wait for memory. Many threads then share them by depth.
  bool for_few_rows = false;
  const float* balance = nullptr;  // as in balance.h; only a format that rotates may have one

  const Tiles& tiles() const { return kernels->*format->tiles; }
  int64_t size() const { return format->words(round_up(columns, unit()) * depth); }
  // The last panel may be narrower than the rest, but is still made of whole units.
  int64_t unit() const { return tiles().rows[0] > 0 ? kernels->lanes : kernels->panel_width; }
  int64_t width(int64_t first_column) const {
    return std::min(kernels->panel_width, (columns - first_column + unit() - 1) & -unit());
  }
  Word* panel(int64_t first_column) const { return words + format->words(first_column * depth); }
  // The whole panels that hold some columns, which start at a panel's first. They have no bias.
  Panels some_columns(Range range) const;

  // Sets the weights from their stored form, and finds the totals. The scales are set apart.
  void fill_columns(StoredColumns stored) const;
  // These set weights of float32 from a row for each column, or for each depth.
  void fill_columns(In from) const {
    fill_columns({reinterpret_cast<const std::byte*>(from.first), from.step * 4});
  }
  void fill_depths(In from) const;

  // Gives the weights of a column of one tap as float32. `scratch` has scratch_floats().
  void copy_column(int64_t column, int64_t count, float* scratch, float* to) const;
  int64_t scratch_floats() const { return 2 * depth * format->values_in_word(); }
};

// Weights before they are packed: for each column, a row of channels for each tap.
struct Unpacked {
  const Format* format;
  const void* data;
  int64_t taps, channels;
  // One for each column, if the format has them. Floats with scales are 8-bit levels already.
  const float* scales = nullptr;
  // One for each channel, by which weights of one tap are multiplied before they are rounded.
  const float* factors = nullptr;
};

// Multiplies each of some values by its factor. `out` may be the values.
inline void multiply_each(const float* values, const float* factors, int64_t count, float* out) {
  kernels_for()->combine(Arithmetic::kMultiply, {{values}}, {{factors}}, {1, count}, {out});
}

// Rounds floats of any kind to the stored form of another format. There are scales only if that
// has them. It shares the work among the call's threads.
void round_columns(const Format& format, const Unpacked& weights, int64_t columns,
                   std::byte* stored, float* scales);

// Panels with memory of their own. The bias is copied, and the weights start unset.
class Matrix : public Panels {
 public:
  Matrix(const Format& format, int64_t columns, int64_t depth, const float* bias,
         Lifetime lifetime);

  // Sets some columns, which start at a panel's first, on the call's threads. The weights are in
  // the stored form of this matrix, or are floats of any kind.
  void set(Range some, const Unpacked& weights);

 private:
  Buffer<float> words_, bias_, scales_and_totals_;
};

// Returns a matrix with all its columns set.
Matrix pack(const Format& format, const Unpacked& weights, int64_t columns, const float* bias,
            Lifetime lifetime = Lifetime::kModel);

bool any_denormal(const float* values, int64_t count);

// Calls work(), with denormal numbers taken for zero if `flush`. An x86 core takes about 100 times
// as long to multiply one.
template <class Work>
void flushing_if(bool flush, Work work) {
  if (!flush) return work();
  kernels_for()->without_denormals([](void* with) { (*static_cast<Work*>(with))(); }, &work);
}

}  // namespace ndt::kernel
