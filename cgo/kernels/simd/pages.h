// Writing attention's keys and values into pages, and multiplying by them.

#pragma once

#include "cgo/kernels/simd/softmax.h"
#include "cgo/kernels/simd/tiles.h"

namespace ndt::kernel {
namespace {

// The numbers of a page. Each kind has add(), as a multiplier does, and says how many lie in a
// word.
struct PageFloats : Float32Multiplier {
  static constexpr int kInWord = 1;
};

// A page's sum of the highest shares by the highest values just fits in 32 bits.
template <class Multiplier>
struct PageShorts {
  static constexpr int kInWord = 2, kHighestShare = 8191, kHighestValue = 4095;
  NDT_INLINE static Floats add(Floats sum, Floats row, Floats weights) {
    return Multiplier::add_shorts(sum, row, weights);
  }
};

template <class Multiplier>
struct PageBytes : Multiplier {
  static constexpr int kInWord = 4, kHighestShare = Multiplier::kHighestLevel, kHighestValue = 127;
};

// Returns each row's largest size, which is not finite if one of its numbers is not.
template <int Rows>
NDT_INLINE Floats find_peaks(In in, int64_t length) {
  // Compared as integers, a NaN is larger than any number.
  const auto higher = [](Floats a, Floats b) NDT_LAMBDA {
    return from_bits(bits_of(a) > bits_of(b) ? bits_of(a) : bits_of(b));
  };
  Floats peak[Rows] = {};
  each_vector(length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
    NDT_EACH_ROW {
      peak[r] = higher(absolute(load(row(in, r) + i, lanes)), peak[r]);
      // A head's rows lie too far apart for the CPU to fetch the next.
      if (Rows > 1) __builtin_prefetch(row(in, r + 2 * Rows) + i);
    }
  });
  return reduce_rows(peak, higher);
}

// The product of two rows is at most that of their lengths, so it fits in 32 bits.
void to_shorts(In in, Extent extent, Out out, float* scales) {
  const int64_t words = (extent.length + 1) / 2;
  each_four(extent.rows, [&]<int Rows>(int64_t first) NDT_LAMBDA {
    const In from = {row(in, first), in.step};
    // Squares of the numbers themselves could overflow.
    const Floats found = find_peaks<Rows>(from, extent.length);
    const Floats peak = larger(splat(kLeastPeak), found), unit = 1 / peak;
    Floats squares[Rows] = {};
    each_vector(extent.length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      NDT_EACH_ROW {
        const Floats x = load(row(from, r) + i, lanes) * unit[r];
        squares[r] = fused(x, x, squares[r]);
      }
    });
    Floats length = larger(splat(1), total_rows(squares));
    NDT_EACH_ROW length[r] = __builtin_sqrtf(length[r]);
    const Floats factor = unit * kShortsLength / length;
    store_rows<Rows>(scales + first, found == 0 ? found : length * (1 / kShortsLength) * peak);
    each_vector(words, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      NDT_EACH_ROW {
        const auto level = [&](int64_t at) NDT_LAMBDA {
          const Floats x = load(row(from, r) + at, least(lanes, extent.length - at));
          return bits_of(fused(x, splat(factor[r]), splat(kRounder)));
        };
        store(row(out, first + r) + i, from_bits((level(i) & 0xffff) | level(words + i) << 16));
      }
    });
  });
}

template <class Numbers>
void put_values(In in, Extent extent, int64_t place, Word* panels, float* scales) {
  constexpr int kInWord = Numbers::kInWord, kDepth = kPageTokens / kInWord, kBits = 32 / kInWord;
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  const int64_t columns = (extent.length + kLanes - 1) & -kLanes;
  each_four(extent.rows, [&]<int Rows>(int64_t first) NDT_LAMBDA {
    const In from = {row(in, first), in.step};
    Floats factor{};
    if constexpr (kInWord > 1) {
      const Floats found = find_peaks<Rows>(from, extent.length);
      const Floats peak = larger(splat(kLeastPeak), found);
      store_rows<Rows>(scales + place + first, found == 0 ? found : peak);
      factor = static_cast<float>(Numbers::kHighestValue) / peak;
    }
    each_vector(extent.length, [&](int64_t i, int64_t lanes) NDT_LAMBDA {
      const int64_t panel = i & -kWidth, width = least(kWidth, columns - panel);
      NDT_EACH_ROW {
        const uint64_t token = place + first + r;
        Word* const to = panels + panel * kDepth + token % kDepth * width + (i - panel);
        Floats x = load(row(from, r) + i, lanes);
        if constexpr (kInWord > 1) {
          const int shift = token / kDepth * kBits;
          const auto own = static_cast<int32_t>(((1U << kBits) - 1) << shift);
          const Ints level = bits_of(fused(x, splat(factor[r]), splat(kRounder))) << shift;
          x = from_bits((level & own) | (bits_of(load(to)) & ~own));
        }
        store(to, x);
      }
    });
  });
}

// Some tiles of one shape, each below the last, in one panel of a page.
struct PageTiles {
  int64_t first_row, count, column;
  int64_t width;  // of the panel
  // Memory to bring into the cache meanwhile, or null, and by how many bytes to advance for each
  // word of a row.
  const char* prefetch;
  int64_t prefetch_step;
};

#define NDT_EACH_SUM NDT_EACH_ROW NDT_UNROLL for (int v = 0; v < Vectors; ++v)

template <class Numbers, int Rows, int Vectors>
NDT_INLINE void finish_page_tile(const PageProduct& p, int64_t first, int64_t column,
                                 const Floats (&sums)[Rows][Vectors]) {
  const Out out = {row(p.out, first) + column, p.out.step};
  const float *const scales = p.row_scales, *const fades = p.fades;
  const auto product = [&](int r, int v) NDT_LAMBDA {
    return Numbers::kInWord == 1 ? sums[r][v]
                                 : __builtin_convertvector(bits_of(sums[r][v]), Floats);
  };
  float scale = 0, fade = 0;  // Each is read once for a row, though a store might change it.
  if (fades) {
    each_place<Rows, Vectors>(out, [&](int r, int v, float* at) NDT_LAMBDA {
      if (v == 0) scale = scales[first + r];
      if (v == 0) fade = fades[first + r];
      store(at, faded_sum(load(at), fade, product(r, v), scale));
    });
  } else if (Numbers::kInWord == 2 && p.column_scales) {
    const float* const columns = p.column_scales + column;
    each_place<Rows, Vectors>(out, [&](int r, int v, float* at) NDT_LAMBDA {
      if (v == 0) scale = scales[first + r];
      store(at, product(r, v) * (load(columns + v * kLanes) * scale));
    });
  } else {
    each_place<Rows, Vectors>(
        out, [&](int r, int v, float* at) NDT_LAMBDA { store(at, product(r, v)); });
  }
}

template <class Numbers, int Rows, int Vectors>
void page_tiles(const PageProduct& p, PageTiles& t) {
  const int64_t depth = p.depth, width = t.width, prefetch_step = t.prefetch_step;
  const char* prefetch = t.prefetch;
  for (int64_t i = 0; i < t.count; ++i, t.first_row += Rows) {
    const int64_t first = t.first_row;
    const Word* rows[Rows];
    NDT_EACH_ROW rows[r] = row(p.rows, first + r);
    const Word* weights = p.panels + t.column * p.panel_depth;
    Floats sums[Rows][Vectors];
    NDT_EACH_SUM sums[r][v] = Floats{};
    const auto multiply = [&](int64_t k) NDT_LAMBDA {
      Floats panel[Vectors];
      NDT_UNROLL for (int v = 0; v < Vectors; ++v) {
        panel[v] = load(weights + v * kLanes);
        settle(panel[v]);  // GCC would load it again for each row.
      }
      NDT_EACH_SUM sums[r][v] = Numbers::add(sums[r][v], splat(rows[r][k]), panel[v]);
      weights += width;
    };
    int64_t k = 0;
    if (prefetch) {
      do {
        NDT_UNROLL for (int line = 0; line < Vectors * kLanes; line += 16) {
          __builtin_prefetch(prefetch + line * sizeof(Word), 0, 2);
        }
        prefetch += prefetch_step;
        multiply(k);
      } while (++k < depth);
    } else {
      do multiply(k);
      while (++k < depth);
    }

    finish_page_tile<Numbers>(p, first, t.column, sums);
  }
  t.prefetch = prefetch;
}

#undef NDT_EACH_SUM

constexpr int kPageTileRows = kTileSums / kPanelVectors;

template <class Numbers>
struct PageTileShapes {
  constexpr PageTileShapes() { add<0>(); }
  template <int N>
  constexpr void add() {
    constexpr int r = N / kPanelVectors, v = N % kPanelVectors;
    if constexpr (r < kPageTileRows) {
      run[r][v] = page_tiles<Numbers, r + 1, v + 1>;
      add<N + 1>();
    }
  }
  void (*run[kPageTileRows][kPanelVectors])(const PageProduct&, PageTiles&) = {};
};

template <class Numbers>
void multiply_page(const PageProduct& p) {
  static constexpr PageTileShapes<Numbers> kShapes;
  constexpr int64_t kWidth = kPanelVectors * kLanes;
  const auto rows = static_cast<uint32_t>(p.extent.rows);
  const uint32_t tiles = (rows + kPageTileRows - 1) / kPageTileRows;
  const uint32_t height = rows / tiles, taller = rows % tiles;
  for (int64_t column = 0; column < p.extent.length; column += kWidth) {
    const auto width = static_cast<uint32_t>(least(kWidth, p.panel_columns - column));
    const int64_t vector = (least(kWidth, p.extent.length - column) - 1) / kLanes;
    // Each tile fetches its part of the next page's panel.
    const Word* const next = p.next ? p.next + column * p.panel_depth : nullptr;
    PageTiles t = {0,
                   taller,
                   column,
                   width,
                   reinterpret_cast<const char*>(next),
                   (4 * width + tiles - 1) / tiles};
    if (taller > 0) kShapes.run[height][vector](p, t);
    t.count = tiles - taller;
    kShapes.run[height - 1][vector](p, t);
  }
}

constexpr PageKernels kFloatPages = {multiply_page<PageFloats>, multiply_page<PageFloats>,
                                     put_values<PageFloats>, share_floats};

template <class Keys, class Values>
constexpr PageKernels kLevelPages = {multiply_page<Keys>, multiply_page<Values>, put_values<Values>,
                                     share_levels<Values>};

#undef NDT_EACH_ROW

}  // namespace
}  // namespace ndt::kernel
