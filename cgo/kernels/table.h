// The table of vector loops under our own operators, and the choice of one for this CPU.
// Each instruction set fills a table, in the folder of its CPU.

#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace ndt::kernel {

// What one lane of a multiplication takes: a float32, two bfloat16s or four 8-bit integers.
// Counting in words lets one driver serve every precision.
using Word [[gnu::may_alias]] = float;

// The first three are ways to multiply. The others are narrow: they keep the weights in fewer
// bytes, for products of few rows, which wait for memory. A tile widens them as it reads.
enum class Precision {
  kFloat32,
  kBFloat16,
  kInt8,
  kHalvesBFloat16,  // These two multiply as kFloat32,
  kHalvesFloat16,
  kBlocks8,  // and these as kInt8.
  kBlocks4
};
inline constexpr int kPrecisions = 7, kNarrowPrecisions = 4;

[[gnu::always_inline]] constexpr bool is_narrow(Precision p) { return p > Precision::kInt8; }
[[gnu::always_inline]] constexpr Precision arithmetic_of(Precision p) {
  if (p >= Precision::kBlocks8) return Precision::kInt8;
  return is_narrow(p) ? Precision::kFloat32 : p;
}

// 8-bit values come in groups, so that a huge one costs only its own group their precision. A
// group is its levels and then two floats. In a row, the levels are unsigned, and stand for
// level * first + second. In weights they are signed, and stand for level * first; the second is
// the sum of what they stand for.
inline constexpr int kGroupValues = 32, kGroupLevelWords = kGroupValues / 4;
inline constexpr int kGroupWords = kGroupLevelWords + 2;

// A block is a group of weights whose two floats share a word. Read as a float, the word is the
// scale. Its low bits are also the sum of the levels, plus kBlockSumBias.
inline constexpr int kBlockSumBias = 4096, kBlockSumMask = 2 * kBlockSumBias - 1;
// In kBlocks4, a word of levels gives two: by its bytes' low halves, and then by their high halves.
// Each half is a place in this list. The levels come from Lloyd's algorithm on blocks of
// bell-shaped weights; they lie closer together near 0, where most weights are.
alignas(16) inline constexpr int8_t kFourBitLevels[16] = {-127, -96, -74, -58, -44, -32, -20, -10,
                                                          0,    10,  21,  32,  45,  60,  78,  102};

// How many words the weights take that meet so many words of rows.
[[gnu::always_inline]] constexpr int64_t weight_words(Precision p, int64_t words) {
  if (p == Precision::kBlocks8) return words / kGroupWords * (kGroupLevelWords + 1);
  if (p == Precision::kBlocks4) return words / kGroupWords * (kGroupLevelWords / 2 + 1);
  return is_narrow(p) ? words / 2 : words;
}

// A level q stands for (q - zero) * scale.
struct Quantization {
  float scale;
  int32_t zero;
};

struct Activation {
  // kLeakyRelu has the slope `low`.
  enum Kind {
    kNone,
    kClamp,
    kLeakyRelu,
    kGelu,
    kGeluTanh,
    kSilu,
    kHardSwish,
    kHardSigmoid,
    kSigmoid,
    kTanh,
    kRound
  } kind = kNone;
  float low = 0, high = 0;
};

enum class Arithmetic { kAdd, kSubtract, kMultiply, kDivide };

// Rows of floats, which start `step` apart.
template <class T>
struct Strip {
  T* first = nullptr;
  int64_t step = 0;
};
using In = Strip<const float>;
using Out = Strip<float>;

struct Extent {
  int64_t rows, length;
};

struct Operand {
  In rows;
  bool repeats = false;  // Each row is one value, which stands for all of it.
};

// The table's room for tiles. Each instruction set fills as much as its registers allow.
inline constexpr int kMostTileRows = 8;
inline constexpr int kMostTileVectors = 4;
// A tile of up to so many rows can fetch ahead as many bytes as it reads. Others fetch a line a
// step.
inline constexpr int kFewRows = 4;

// A piece of a row: where it starts in the row, and the depth of the weights that it meets.
struct Run {
  int64_t offset, depth;
};

// The part of a matrix product that fits in registers: a few rows, by one panel of columns.
// It has at least one run, of at least one word.
struct Tile {
  const Word* const* rows;
  const Run* runs;
  int64_t run_count, run_length;
  const Word* panel;
  int64_t columns;

  // Memory to bring into the cache meanwhile, and by how many bytes to advance for each
  // word of weights.
  const char* prefetch;
  int64_t prefetch_step;

  // out = activation(product + start + residual). `start` is the bias, with a step of 0, or an
  // earlier part of the sum. It and `residual` may be null.
  In start, residual;
  Activation activation;
  Out out;
};

// Where a sliding window meets a channels-last image, for one output pixel.
struct Window {
  const float* first;
  int64_t height, width;
  int64_t line_step, pixel_step;
};

// One output line of a convolution whose groups each lie inside a vector.
struct Line {
  Window in;                                // the whole of the input lines that the window meets
  int64_t size, stride, padding, dilation;  // across
  int64_t channels, group;                  // `group` is the channels in one, a power of 2
  // A row for each vector of channels: [line, channel of the group, tap across, lane].
  In weights;
  const float* bias;
  In residual;
  Activation activation;
  Out out;
  int64_t width;  // of `out`
};

// Winograd's transforms for tiles of n x n outputs, which have (n + 2) x (n + 2) terms. Pixels go
// line by line, and terms column by column.
struct WinogradTransforms {
  void (*input)(const float* const* pixels, int64_t channels, Out terms);
  // Writes the pixels that lie in `out`. `residual` is a window of the same size, or has no first.
  // Returns whether they can be trusted; see kWinogradSpread.
  bool (*output)(In terms, int64_t channels, const float* bias, const Window& residual,
                 Activation activation, const Window& out);
};
// The transforms of 4 x 4 tiles evaluate at 0, infinity, and plus and minus these. The usual 1 and
// 2 round several times worse.
inline constexpr float kWinogradNear = 0.625F, kWinogradFar = 1.5F;
// Every pixel of a tile gets a rounding error in proportion to the terms, which a huge input makes
// huge even for the pixels that never read it. So a tile is trusted only if the squares of its
// terms, but for the far points', sum to at most so many times those of its faintest pixel. Inputs
// of one size give 5.4 times in a tile of 2 x 2, and 117 times in one of 4 x 4. This allows errors
// of 8 times the second's.
inline constexpr float kWinogradSpread = 117 * 8 * 8;

inline constexpr float kFillsBelow = -1e30F;

// Some keys' scores for some queries, in a softmax that meets its keys a block at a time.
struct Scores {
  Out rows;
  Extent extent;
  float scale;
  In mask;          // added after scaling; may be null
  int64_t visible;  // Row i sees this many keys and i more.
  // For each row: the largest score so far, and the sum of the powers, which is relative to that.
  // `fade` is set to the factor that brings earlier powers to the new largest score.
  float *most, *sum, *fade;
  // Where the mask is under kFillsBelow it takes the score's place, even if that is not finite.
  bool mask_fills = false;
};

// One step of a recurrent layer for one sequence. The gates are the products of its input and of
// the last output. `state` is an LSTM's cell, or a GRU's last output.
using Cell = void (*)(const float* input_gates, const float* hidden_gates, int64_t width,
                      float* state, float* out);

struct Kernels {
  const char* name;                     // of the instruction set
  int64_t lanes;                        // floats in a vector
  int64_t panel_width;                  // the most columns in a tile
  int64_t largest_uint8;                // the largest level that an 8-bit tile takes in a row
  int64_t tile_rows[kMostTileVectors];  // the most rows in a tile, by vectors - 1

  // By precision, rows - 1 and vectors - 1. A narrow precision has only the widest tiles.
  void (*tile[kPrecisions][kMostTileRows][kMostTileVectors])(const Tile&);

  void (*to_bfloat16)(const float* in, int64_t count, uint16_t* out);
  // Writes each row as whole groups, end to end. Each group gets the steps that cover it, unless
  // they are `given`; the values must then lie on those. One that holds a NaN or an infinity gets a
  // scale that is not finite.
  void (*to_groups)(In in, Extent extent, const Quantization* given, Word* out);

  // By narrow precision. Each takes `count` weights that lie as in a whole panel of float32. Halves
  // take any whole vectors, and blocks whole groups. kHalvesBFloat16 cuts off the low bits.
  void (*narrow[kNarrowPrecisions])(const float* in, int64_t count, Word* out);

  // In these, `out` may be an input.
  void (*activate)(Activation activation, In in, Extent extent, Out out);
  void (*combine)(Arithmetic how, Operand a, Operand b, Extent extent, Out out);
  void (*blend)(In a, float a_share, In b, float b_share, Extent extent, Out out);
  // out = activation(in * gain + shift), with a gain and a shift for each column. The shift may be
  // null, and rows may not be empty.
  void (*affine)(In in, const float* gain, const float* shift, Activation activation, Extent extent,
                 Out out);
  // Layer norm, or RMS norm if it does not centre. The gain and the shift may be null.
  void (*normalize)(In in, bool centres, float epsilon, const float* gain, const float* shift,
                    Extent extent, Out out);

  // The extent is that of `out`.
  void (*transpose)(In in, Extent extent, Out out);
  // Finds each column's mean and, unless `spread` is null, its sum of squares about that.
  void (*moments)(In in, Extent extent, float* mean, float* spread);
  // Replaces each score by e^(score - most), or by 0 if it is hidden.
  void (*exponentiate)(const Scores& scores);

  void (*max_pool)(const Window& window, int64_t channels, float* out);
  void (*average_pool)(const Window& window, int64_t channels, float divisor, float* out);
  void (*depthwise)(const Line& line);
  WinogradTransforms winograd[2];  // for tiles of 2 x 2 and 4 x 4
  Cell lstm, gru;

  // Calls work(with) while this thread takes denormal numbers for zero.
  void (*without_denormals)(void (*work)(void*), void* with);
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
const Kernels* kernels_for(Precision precision = Precision::kFloat32);

}  // namespace ndt::kernel
