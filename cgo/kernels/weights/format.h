// The formats in which weights are kept. Each is one record, in a file of this folder.
//
// A column of weights is rounded to its stored form, which is the same on every CPU. The stored
// forms of some columns are then packed into a panel, in the order that this CPU's tiles read.

#pragma once

#include <cstddef>

#include "cgo/kernels/host.h"
#include "cgo/kernels/table.h"

namespace ndt::kernel {

struct Panels;
using StoredColumns = Strip<const std::byte>;

struct Format {
  std::string_view name;
  Numbers numbers;
  int64_t bits;          // for each weight
  bool rotates = false;  // Rows and weights get the rotation of rotation.h.

  // If there is this, each run of a row has its own scale; see kMixedChannels.
  RoundPixels Kernels::* by_pixels = nullptr;

  // These tiles read a panel as it lies. If there is `widen`, they are for few rows: many rows have
  // it turn the panel into 8-bit levels first. Both give the same bits.
  Tiles Kernels::* tiles;
  Widen Kernels::* widen = nullptr;

  // Writes the stored form of one column, and returns its scale. A column has a row for each tap,
  // and each is padded to a row's words; the padding is left as it was. `scratch` has room for a
  // padded row, and may be the weights themselves.
  float (*round)(In weights, Extent extent, float* scratch, std::byte* stored);
  // Gives the weights that a stored column of one tap stands for. `out` has room for the padding.
  void (*restore)(const std::byte* stored, int64_t count, float scale, float* out);
  bool (*has_denormals)(const std::byte* stored, int64_t count) = nullptr;

  // These two take a single panel. It is all zeros if it has spare columns.
  void (*pack)(StoredColumns stored, const Panels& panel);
  void (*unpack)(const Panels& panel, int64_t column, std::byte* stored);

  int64_t values_in_word() const { return by_pixels ? 32 / bits : 1 << static_cast<int>(numbers); }
  bool has_scales() const { return numbers == Numbers::kInt8; }
  // How many words a row of some values takes.
  int64_t row_words(int64_t values) const;
  // How many bytes the weights take that meet so many words of rows.
  int64_t bytes(int64_t row_words) const {
    return by_pixels ? 4 * row_words : row_words * values_in_word() * bits / 8;
  }
  int64_t words(int64_t row_words) const { return bytes(row_words) >> 2; }
};

extern const Format kFloat32, kBFloat16, kBFloat16Halves, kFloat16Halves, kInt8, kRotated8,
    kRotated5, kPixel8, kPixel16;

// Returns null if there is no such format.
const Format* format_named(std::string_view name);

// The packers of the formats whose stored form is whole words.
void pack_words(StoredColumns stored, const Panels& panel);
void unpack_words(const Panels& panel, int64_t column, std::byte* stored);

// Those of the formats whose stored form is 8-bit levels.
void pack_levels(StoredColumns stored, const Panels& panel);
void unpack_levels(const Panels& panel, int64_t column, std::byte* stored);

// Undoes the rotation of some values, in place. They have their padding.
void unrotate(float* values, int64_t count);

}  // namespace ndt::kernel
