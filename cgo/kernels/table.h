// The table of vector loops under our own operators, and the choice of one for this CPU.
// Each instruction set fills a table, in the folder of its CPU.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ndt::kernel {

// What one lane of a multiplication takes: a float32, two bfloat16s or four 8-bit integers.
// Counting in words lets one loop serve every precision.
using Word [[gnu::may_alias]] = float;

enum class Precision { kFloat32, kBFloat16, kInt8 };
inline constexpr int kPrecisions = 3;

constexpr int64_t values_per_word(Precision precision) { return 1 << static_cast<int>(precision); }

struct Activation {
  enum Kind { kNone, kClamp, kGelu, kGeluTanh, kSilu, kHardSwish } kind = kNone;
  float low = 0, high = 0;  // of kClamp
};

// An 8-bit value q stands for (q - zero) * scale.
struct Quantization {
  float scale;
  int32_t zero;
};

// The table's room for tiles. Each instruction set fills as much as its registers allow.
inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 4;

// The part of a matrix product that fits in registers: a few rows, by one panel of columns.
struct Tile {
  // Each row is read in `runs` pieces of `run_length` words, which start at `offsets`.
  const Word* const* rows;
  const int64_t* offsets;
  int64_t runs, run_length;
  const Word* weights;
  int64_t columns;

  // Memory to bring into the cache meanwhile, and by how many bytes to advance for each word.
  const char* prefetch;
  int64_t prefetch_step;

  // out = activation(product + start + residual). `start` is the bias, with a stride of 0, or an
  // earlier part of the sum. `residual` may be null, and has the stride of `out`.
  const float* start;
  int64_t start_stride;
  const float* residual;
  Activation activation;
  float* out;
  int64_t out_stride;

  // For kInt8 alone.
  const Quantization* row_quantization;
  const float* column_scales;
  const int32_t* column_sums;
};

// Where a sliding window meets a channels-last image, for one output pixel.
struct Window {
  const float* first;
  int64_t height, width;
  int64_t line_step, pixel_step;
};

struct Kernels {
  const char* name;       // of the instruction set
  int64_t lanes;          // floats in a vector
  int64_t tile_rows;      // the most rows in a tile
  int64_t panel_width;    // the most columns in a tile
  int64_t largest_uint8;  // the largest input that an 8-bit tile takes

  // By precision, rows - 1 and vectors - 1.
  void (*tile[kPrecisions][kMostTileRows][kMostTileVectors])(const Tile&);

  void (*to_bfloat16)(const float* in, int64_t count, uint16_t* out);
  // Finds the steps that cover a row. One that holds a NaN or an infinity gets a scale of NaN.
  Quantization (*choose_quantization)(const float* in, int64_t count);
  void (*to_uint8)(const float* in, int64_t count, Quantization quantization, uint8_t* out);

  // row = softmax(row * scale + mask), or zeros if that is all -inf. `mask` may be null.
  void (*softmax)(float* row, int64_t count, float scale, const float* mask);

  void (*max_pool)(const Window& window, int64_t channels, float* out);
  // `weights` starts at the weight of the window's first pixel, and its lines lie `weights_line`
  // floats apart.
  void (*depthwise)(const Window& window, int64_t channels, const float* weights,
                    int64_t weights_line, const float* bias, const float* residual,
                    Activation activation, float* out);

  // Turns 4 x 4 pixels into Winograd's 16 terms, which lie `step` floats apart.
  void (*winograd_input)(const float* const pixels[16], int64_t channels, float* terms,
                         int64_t step);
  // Turns 16 terms into 2 x 2 pixels, at `offsets` in `out` and `residual`; one of -1 is skipped.
  // Returns whether every sum was finite.
  bool (*winograd_output)(const float* terms, int64_t step, int64_t channels, const float* bias,
                          const float* residual, Activation activation, float* out,
                          const int64_t offsets[4]);
};

// One instruction set's kernels for one precision.
struct Variant {
  const Kernels* kernels;
  Precision precision;
  bool usable;
};

// Lists every variant in this build, the fastest first. The folder of each CPU defines it.
// A variant is usable if this CPU has its instructions and `capability` allows them. That is
// libtorch's name for an instruction set, or empty for no limit.
std::vector<Variant> variants(std::string_view capability);

// Returns the table that serves a precision, or null if this CPU has none. It is chosen once.
const Kernels* kernels_for(Precision precision);

}  // namespace ndt::kernel
