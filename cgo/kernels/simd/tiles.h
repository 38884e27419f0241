// The innermost loops of matrix products.

#pragma once

#include "cgo/kernels/simd/activations.h"

namespace ndt::kernel {
namespace {

// A multiplier says how an instruction set multiplies words. It has kNumbers and
// add(sum, row, weights), and one for kInt8 also has kLowestLevel and kHighestLevel. For
// attention it has add_shorts, for words of two 16-bit levels, and OfWords, its like with a side
// of 1.
//
// Most take one word of one row at a time, and get the rest from this. With a side of 2, an
// instruction takes two words of two rows, and two such sums then hold a vector's columns.
struct ByWords {
  static constexpr int kSide = 1;
  NDT_INLINE static Floats row(const Word* const* rows, int64_t k) { return splat(rows[0][k]); }
  // These give one of kSide vectors: of weights in the instruction's order, from a vector for each
  // word; and of a row's sums, from the instruction's.
  NDT_INLINE static Floats arranged(Floats first, Floats, int) { return first; }
  NDT_INLINE static Floats row_sums(Floats first, Floats, int) { return first; }
};

struct Float32Multiplier : ByWords {
  static constexpr Numbers kNumbers = Numbers::kFloat32;
  NDT_INLINE static Floats add(Floats sum, Floats a, Floats b) { return fused(a, b, sum); }
};

// A reader gives a tile its weights. It takes them in units that meet kUnit words of a row, and
// that have kEighths / 8 as many words themselves. This one's are ready to multiply.
struct ReadyWords {
  static constexpr int kUnit = 1, kEighths = 8;
  template <class Multiplier, int Vectors>
  NDT_INLINE static Floats read(const Word* unit, int word, int vector) {
    return load(unit + (word * Vectors + vector) * kLanes);
  }
};

#define NDT_EACH_SUM \
  NDT_UNROLL for (int r = 0; r < Rows; ++r) NDT_UNROLL for (int v = 0; v < Vectors; ++v)

// Calls visit(row, vector, its address) for each vector of a tile.
template <int Rows, int Vectors, class T, class Visit>
NDT_INLINE void each_place(Strip<T> strip, Visit visit) {
  NDT_UNROLL for (int r = 0; r < Rows; ++r, strip.first += strip.step) {
    asm volatile("" : "+r"(strip.first));  // GCC would keep every address, on the stack.
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) visit(r, v, strip.first + v * kLanes);
  }
}

// Adds up a tile's products. It may have a spare row of sums, to make whole sides.
template <class Multiplier, class Reader, int Rows, int Held, int Vectors>
NDT_INLINE void sum_products(const Tile& t, Floats (&sums)[Held][Vectors]) {
  constexpr int kSide = Multiplier::kSide, kUnit = Reader::kUnit > kSide ? Reader::kUnit : kSide;
  constexpr int64_t kEighthsOfALine = Vectors * kLanes * Reader::kEighths;
  constexpr int64_t kUnitWords = kUnit * kEighthsOfALine / 8;
  // Few rows get through their weights so fast that every cache line must be asked for early.
  constexpr int kFetches = Rows <= kFewRows && kUnitWords > 16 ? kUnitWords / 16 : kSide;

  const char* prefetch = t.prefetch;
  const int64_t prefetch_step = kUnit * t.prefetch_step, length = t.run_length;
  const Run* run = t.runs;
  do {
    const Word* rows[Held];
    NDT_UNROLL for (int r = 0; r < Held; ++r) rows[r] = t.rows[least(r, Rows - 1)] + run->offset;
    const Word* weights = t.panel + run->depth * kEighthsOfALine / 8;
    int64_t k = 0;
    do {
      NDT_UNROLL for (int word = 0; word < kUnit; ++word) {
        // A CPU drops requests that come in a burst.
        NDT_UNROLL for (int i = word * kFetches / kUnit; i < (word + 1) * kFetches / kUnit; ++i) {
          __builtin_prefetch(prefetch + 64 * i, 0, 2);
        }
        const int part = word % kSide;
        Floats panel[Vectors];
        NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
          panel[v] = Reader::template read<Multiplier, Vectors>(weights, word, v);
        }
        NDT_UNROLL for (int r = part; r < Held; r += kSide) {
          const Floats row = Multiplier::row(rows + r - part, k + word - part);
          NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
            sums[r][v] = Multiplier::add(sums[r][v], row, panel[v]);
          }
        }
      }
      weights += kUnitWords;
      prefetch += prefetch_step;
      k += kUnit;
    } while (k < length);
  } while (++run < t.runs + t.run_count);
}

// Turns sums of products of levels into what they stand for.
template <class Multiplier, int Rows, int Held, int Vectors>
NDT_INLINE void scale_sums(const Tile& t, Floats (&sums)[Held][Vectors]) {
  constexpr int kSide = Multiplier::kSide;
  NDT_EACH_SUM settle(sums[r][v]);  // GCC would otherwise keep the sums in memory all along.
  NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
    const Floats total = t.totals ? load(t.totals + v * kLanes) : Floats{};
    const Floats scale = load(t.scales + v * kLanes);
    NDT_UNROLL for (int first = 0; first < Rows; first += kSide) {
      const Floats a = sums[first][v], b = sums[first + kSide - 1][v];
      NDT_UNROLL for (int r = first; r < first + kSide; ++r) {
        if (r == Rows) continue;
        const Ints whole = bits_of(Multiplier::row_sums(a, b, r - first));
        sums[r][v] = fused(-total, splat(t.steps[r].zero), __builtin_convertvector(whole, Floats)) *
                     (scale * t.steps[r].scale);
        settle(sums[r][v]);  // It is rounded before it is added, whichever thread adds it.
      }
    }
  }
}

alignas(64) constexpr float kZeros[kPanelVectors * kLanes] = {};

template <int Rows, int Vectors>
NDT_INLINE void fetch_results(const Tile& t) {
  const auto fetch = [](int, int, const float* at) NDT_LAMBDA { __builtin_prefetch(at); };
  each_place<Rows, Vectors>(t.out, fetch);
  if (t.residual.first) each_place<Rows, Vectors>(t.residual, fetch);
}

// How a tile ends: whether its sums still need the columns' scales; whether it may have whole
// vectors with no columns; and whether it may be so short that its end is much of its time.
struct Ending {
  bool scales = false, ragged = false, brief = true;
};

// Takes each sum all the way to memory before the next. With a branch between the steps, GCC would
// spill them all.
template <int Rows, Ending How, int Held, int Vectors>
NDT_INLINE void finish_tile(const Tile& t, Floats (&sums)[Held][Vectors]) {
  const Activation activation = t.activation;
  const Out out = t.out;
  const In residual = t.residual.first ? t.residual : In{kZeros, 0};
  const float *const bias = t.bias ? t.bias : kZeros, *const scales = t.scales;
  const int64_t columns = t.columns;
  const bool clamps = activation.kind == Activation::kClamp;
  const float low = clamps ? activation.low : -kInfinity,
              high = clamps ? activation.high : kInfinity;

  const auto write = [&]<bool Clamps, bool Any>() NDT_LAMBDA {
    NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
      const bool whole = !Any || (v < Vectors - 1 && !How.ragged);
      const int64_t first = v * kLanes;
      const int64_t lanes = whole ? kLanes : columns > first ? columns - first : 0;
      const Floats shift = load(bias + first, lanes),
                   scale = How.scales ? load(scales + first) : shift;
      float* to = out.first + first;
      const float* added = residual.first + first;
      NDT_UNROLL for (int r = 0; r < Rows; ++r, to += out.step, added += residual.step) {
        asm("" : "+r"(to));  // GCC would keep every address, on the stack.
        Floats x = How.scales ? fused(sums[r][v], scale, shift) : sums[r][v] + shift;
        if (Any) x += load(added, lanes);
        store(to, Clamps ? clamp(x, low, high) : x, lanes);
      }
    }
  };
  if (!How.brief || t.residual.first || columns < Vectors * kLanes) {
    write.template operator()<true, true>();
  } else if (clamps) {
    write.template operator()<true, false>();
  } else {
    write.template operator()<false, false>();
  }
  after_store(activation, {Rows, columns}, out);
}

template <class Multiplier, class Reader, int Rows, int Vectors>
void tile(const Tile& t) {
  if constexpr (requires { Reader::kHasOwnTile; }) {
    Reader::template tile<Multiplier, Rows, Vectors>(t);
  } else {
    Floats sums[Rows + Rows % Multiplier::kSide][Vectors] = {};
    fetch_results<Rows, Vectors>(t);
    sum_products<Multiplier, Reader, Rows>(t, sums);
    if constexpr (Multiplier::kNumbers == Numbers::kInt8) scale_sums<Multiplier, Rows>(t, sums);
    // Weights that are widened have only the widest panels. Some are widened for the int8 tiles.
    constexpr bool kWidens = Reader::kEighths < 8;
    constexpr bool kRagged =
        Vectors == kPanelVectors && (kWidens || Multiplier::kNumbers == Numbers::kInt8);
    finish_tile<Rows, Ending{.ragged = kRagged, .brief = !kWidens}>(t, sums);
  }
}

#undef NDT_EACH_SUM

// Makes the tiles of up to so many rows, in each shape that fits the registers. Weights that are
// widened as they are read get only the widest.
template <class Multiplier, class Reader = ReadyWords, int MostRows = kMostTileRows, int N = 0>
constexpr Tiles make_tiles(Tiles tiles = {Multiplier::kSide, {}, {}}) {
  if constexpr (N == MostRows * kPanelVectors) {
    return tiles;
  } else {
    constexpr int rows = N / kPanelVectors + 1, vectors = N % kPanelVectors + 1;
    if constexpr (rows * vectors <= kTileSums &&
                  (Reader::kEighths == 8 || vectors == kPanelVectors)) {
      tiles.run[rows - 1][vectors - 1] = tile<Multiplier, Reader, rows, vectors>;
      tiles.rows[vectors - 1] = rows;
    }
    return make_tiles<Multiplier, Reader, MostRows, N + 1>(tiles);
  }
}

}  // namespace
}  // namespace ndt::kernel
