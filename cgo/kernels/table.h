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

// What a product multiplies. How its weights are kept is a Format, in weights/.
enum class Numbers { kFloat32, kBFloat16, kInt8 };

// An 8-bit level q stands for (q - zero) * scale. The zero is a whole number.
struct Quantization {
  float scale, zero;
};

// The least and the greatest of 0 and some values. Both are NaN if a value is not finite.
struct Bounds {
  float low, high;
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
    kRound,
    kRoughGelu  // off by up to kRoughGeluError, in half the time
  } kind = kNone;
  float low = 0, high = 0;
  // Unless it is 0, the result is then clamped, and rounded to a whole number of such steps.
  float step = 0;
};

inline constexpr float kRoughGeluError = 1e-4F;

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
  int64_t columns;  // Each vector has some, unless the weights are or were widened.

  // For kInt8: the steps of each row, and for each column its scale and the sum of all its levels.
  // The last two fill whole vectors. Only one part of a sum has `totals`; in the others it is null.
  const Quantization* steps;
  const float *scales, *totals;

  // Memory to bring into the cache meanwhile, and by how many bytes to advance for each
  // word of a row.
  const char* prefetch;
  int64_t prefetch_step;

  // out = activation(product + bias + residual). Those two may be null. The residual may be `out`,
  // with an earlier part of the sum.
  const float* bias;
  In residual;
  Activation activation;
  Out out;
};

// The tiles for one layout of weights, in the shapes that its instructions want.
struct Tiles {
  // How many words of a column lie together. Depths and runs are multiples of this.
  int64_t side;
  int64_t rows[kMostTileVectors];  // the most, by vectors - 1; 0 if no tile has that width
  void (*run[kMostTileRows][kMostTileVectors])(const Tile&);  // by rows - 1 and vectors - 1
};

// A convolution's pixels are rounded one by one, so that a huge one costs only its own windows
// their precision. The channels are padded with zeros to a multiple of kPixelUnit. Their levels lie
// evenly about the middle one, and are followed by a side of words: first the scale.
//
// As many channels as fill spans of kMixedChannels words come first. Word i of a span has its
// channels i, i + kMixedChannels and so on. The other channels follow in order.
//
// For 8 bits, sets of kMixedChannels first get the sums and differences of weights/rotation.h,
// which spread a large channel over its set. In a span, a set is the channels of four words. After
// the spans it is the next channels in order, and the last set may be half as large.
//
// For the tiles that read these, a run is one pixel. Its weights are followed by a side of words
// too: for 8 bits, first minus the sum of their levels, as an integer.
inline constexpr int kMixedChannels = 16, kPixelUnit = kMixedChannels / 2;
inline constexpr int kMostPixelChannels = 8192;
// The highest 16-bit level of a pixel. The rest of a sum's 32 bits are for the weights.
inline constexpr int kHighestShortLevel = 8191;

// What multiplies a pixel's channels before they are mixed. `last` fills whole sets. If there is
// `first`, a channel becomes max(channel * first + shift, floor) before that; `shift` may be null.
struct Gains {
  const float *last, *first = nullptr, *shift = nullptr;
  float floor = 0;
};

// Writes such pixels. One that is not finite gets a scale of NaN.
using RoundPixels = void (*)(In in, Extent extent, const Gains& gains, Out out);

// Turns some depth of a whole panel, in a row's words, into weights that the int8 tiles read.
using Widen = void (*)(const Word* panel, int64_t depth, Word* out);

// Between float32 and one kind of 16-bit float.
struct Halves {
  void (*narrow)(const float* in, int64_t count, uint16_t* out);  // `out` may be `in`.
  void (*widen)(const uint16_t* in, int64_t count, float* out);
};

// Where a sliding window meets a channels-last image, for one output pixel.
struct Window {
  const float* first;
  int64_t height, width;
  int64_t line_step, pixel_step;
};

// How a window slides along one axis. The padding is that before the first output.
struct Slide {
  int64_t size, stride, padding, dilation;
};

// A rectangle of the output of a convolution whose groups each lie inside a vector.
struct Patch {
  Window in;  // the whole image
  Slide down, across;
  int64_t channels, group;  // `group` is the channels in one, a power of 2
  // A row for each vector of channels: [tap down, channel of the group, tap across, lane].
  In weights;
  const float* bias;
  Window residual;  // It has the size of `out`, or has no first.
  Activation activation;
  Window out;
};

// Winograd's transforms for tiles of n x n outputs, which have (n + 2) x (n + 2) terms. Pixels go
// line by line, and terms column by column.
struct WinogradTransforms {
  void (*input)(const float* const* pixels, int64_t channels, Out terms);
  // Writes the pixels that lie in `out`. `residual` is a window of the same size, or has no first.
  // Returns whether they can be trusted, with a spread such as kWinogradSpread.
  bool (*output)(In terms, int64_t channels, const float* bias, const Window& residual,
                 Activation activation, float spread, const Window& out);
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

// Attention meets its keys a page at a time, with up to so many queries.
inline constexpr int64_t kPageTokens = 64, kMostQueryRows = 96;
inline constexpr float kFillsBelow = -1e30F, kLowestScore = -__FLT_MAX__;
// A query or a key of 16-bit levels is a vector of this length.
inline constexpr float kShortsLength = 32000;
// Smaller numbers get the scale that would suit this one, so that the scale is not denormal.
inline constexpr float kLeastPeak = 0x1p-100F;

// A page's scores. Each row has room for whole vectors.
struct Scores {
  Out rows;
  Extent extent;
  float scale;
  In mask;          // added after scaling; may be null
  int64_t visible;  // Row i sees this many keys and i more.
  // Where the mask is under kFillsBelow it takes the score's place, even if that is not finite.
  bool mask_fills = false;
};

// For each row of some scores: the largest, the sum of e^(score - most), and what 1 stands for in
// the product of its shares and the values.
struct Softmax {
  float *most, *sum, *step;
};

// The product of some rows and a page's keys or values. It writes whole vectors.
struct PageProduct {
  In rows;
  Extent extent;  // of `out`
  int64_t depth;  // in words
  const Word* panels;
  int64_t panel_columns, panel_depth;  // as they are stored; the first makes whole vectors
  const Word* next;                    // panels to bring into the cache meanwhile; may be null
  Out out;
  // With `fades`, out = out * fade + product * row scale. With `column_scales`, which are for
  // 16-bit levels, out = product * row scale * column scale. With neither, it is the product.
  const float *row_scales = nullptr, *fades = nullptr, *column_scales = nullptr;
};

// The loops for one type of page. Where n levels of values or of shares make a word, word i has
// the tokens i, i + kPageTokens / n and so on.
struct PageKernels {
  void (*multiply_keys)(const PageProduct& product);
  void (*multiply_values)(const PageProduct& product);
  // Stores the values of the tokens from `place` on. If they are levels, each token's scale is its
  // largest size, and is not finite if one of its numbers is not.
  void (*put_values)(In in, Extent extent, int64_t place, Word* panels, float* scales);
  // Replaces the results of scale_scores by the rows that multiply the values, given `most`.
  void (*share)(Out rows, Extent extent, const float* value_scales, Softmax softmax);
};

// One step of a recurrent layer for one sequence. The gates are the products of its input and of
// the last output. `state` is an LSTM's cell, or a GRU's last output.
using Cell = void (*)(const float* input_gates, const float* hidden_gates, int64_t width,
                      float* state, float* out);

// Some tokens of one head of linear attention, whose state is a matrix S. For each in turn,
//   S *= decay;  S += rate * key' * (value - key * S);  out = query * S
struct DeltaRule {
  In queries, keys, values;
  const float *decays, *rates;
  int64_t tokens, depth, columns;  // The last two are the lengths of a key and of a value.
  // The state before and after them, in an order of the kernel's own. The two may be the same.
  const float* from;
  float* to;
  Out out;
};

struct Kernels {
  const char* name;     // of the instruction set
  int64_t lanes;        // floats in a vector
  int64_t panel_width;  // the most columns in a tile
  // The levels that an int8 tile takes in a row.
  int64_t lowest_level, highest_level;

  // The first three read weights that are such numbers. The others widen theirs as they read.
  Tiles float32, bfloat16, int8, bfloat16_halves, float16_halves, five_bits;
  Tiles pixels8, pixels16;  // as kMixedChannels describes
  Widen widen_five_bits;

  Halves as_bfloat16, as_float16;  // The first narrows by cutting off the low bits,
  void (*to_bfloat16)(const float* in, int64_t count, uint16_t* out);  // and this rounds.

  Bounds (*find_bounds)(In in, Extent extent);
  // Writes the low byte of each value's nearest level, and fills a row's last word with the zero.
  void (*to_levels)(In in, Extent extent, Quantization steps, Out out);
  // Applies the rotation of weights/rotation.h, and returns the result's bounds. `out` may be `in`.
  Bounds (*rotate)(const float* in, int64_t count, float* out);
  // The same, after it has multiplied each value by its factor.
  Bounds (*rotate_products)(const float* in, const float* factors, int64_t count, float* out);
  RoundPixels to_pixels8, to_pixels16;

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

  // Replaces logits by the logarithms of their softmax. As in libtorch, all are NaN if one is, or
  // if the largest is not finite.
  void (*log_softmax)(float* logits, int64_t count);
  // Returns the place of the first value that is above a floor or is NaN, or else `count`.
  int64_t (*first_above)(const float* in, int64_t count, float floor);

  // Rounds queries or keys to 16-bit levels, in whole vectors of words. Of n words, word i has the
  // features i and i + n. A row's scale is NaN if one of its numbers is not finite.
  void (*to_shorts)(In in, Extent extent, Out out, float* scales);
  // Scales and masks some scores, and sets those that are hidden to minus infinity. Finds each
  // row's largest, which is at least kLowestScore.
  void (*scale_scores)(const Scores& scores, float* most);
  // Adds a page's softmax to that of all before it, whose arrays have room for whole vectors. Sets
  // the steps of `all` and the fades to what join_mixed needs.
  void (*join_softmax)(Softmax page, int64_t rows, Softmax all, float* fades);
  // all = all * fade + page * step, with the bits that a PageProduct gives.
  void (*join_mixed)(In page, const float* steps, const float* fades, Extent extent, Out all);
  PageKernels float32_pages, int16_pages, int8_pages;

  void (*max_pool)(const Window& window, int64_t channels, float* out);
  void (*average_pool)(const Window& window, int64_t channels, float divisor, float* out);
  void (*depthwise)(const Patch& patch);
  WinogradTransforms winograd[2];  // for tiles of 2 x 2 and 4 x 4
  Cell lstm, gru;
  void (*delta_rule)(const DeltaRule& rule);  // of at least one token

  // Calls work(with) while this thread takes denormal numbers for zero.
  void (*without_denormals)(void (*work)(void*), void* with);
};

// One instruction set's kernels for one kind of numbers.
struct Variant {
  const Kernels* kernels;
  Numbers numbers;
  bool usable;
};

// Lists every variant in this build, the fastest first. The folder of each CPU defines it.
// A variant is usable if this CPU has its instructions and `capability` allows them. That is
// libtorch's name for an instruction set, or empty for no limit.
std::vector<Variant> variants(std::string_view capability);

// Returns the table that multiplies some numbers, or null if this CPU has none. It is chosen once.
const Kernels* kernels_for(Numbers numbers = Numbers::kFloat32);

}  // namespace ndt::kernel
