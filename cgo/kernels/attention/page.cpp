// Storing keys and values in pages.

#include "cgo/kernels/attention/page.h"

#include <cmath>
#include <cstring>

namespace ndt::kernel {

PageLayout::PageLayout(const PageType& type, int64_t features, int64_t value_features)
    : type(type),
      kernels(*kernels_for(type.table)),
      loops(kernels.*type.loops),
      features(features),
      value_features(value_features),
      key_depth(divide_up(features, type.keys_in_word)),
      value_depth(kPageTokens / type.values_in_word),
      row_words(round_up(key_depth, kernels.lanes)),
      value_columns(round_up(value_features, kernels.lanes)),
      values_at(key_depth * kPageTokens),
      scales_at(values_at + value_depth * value_columns),
      words(scales_at + (type.has_levels() ? 2 * kPageTokens : 0)) {}

void PageLayout::store(Word* page, Range places, In keys, In values, float* scratch) const {
  float* const key_scales = type.has_levels() ? page + scales_at : nullptr;
  float* const value_scales = type.has_levels() ? key_scales + kPageTokens : nullptr;
  loops.put_values(values, {places.size(), value_features}, places.begin, page + values_at,
                   value_scales);
  if (type.has_levels()) {
    kernels.to_shorts(keys, {places.size(), features}, {scratch, row_words},
                      key_scales + places.begin);
    keys = {scratch, row_words};
    // A value that is not finite makes its score NaN, and so reaches just the queries that see it.
    for (int64_t i = places.begin; i < places.end; ++i) {
      if (std::isfinite(value_scales[i])) continue;
      key_scales[i] = NAN;
      value_scales[i] = 0;
    }
  }
  const int64_t width = kernels.panel_width;
  if (places.size() == 1) {  // A step of decoding has no square to transpose.
    const int64_t lane = places.begin & (width - 1);
    Word* const column = page + (places.begin - lane) * key_depth + lane;
    for (int64_t i = 0; i < key_depth; ++i)
      std::memcpy(column + i * width, keys.first + i, sizeof(Word));
    return;
  }
  for (int64_t first = places.begin, count; first < places.end; first += count) {
    const int64_t lane = first & (width - 1);
    count = std::min(width - lane, places.end - first);
    kernels.transpose({keys.first + (first - places.begin) * keys.step, keys.step},
                      {key_depth, count}, {page + (first - lane) * key_depth + lane, width});
  }
}

void PageLayout::copy(Word* page, const Word* from, Range places) const {
  constexpr int64_t kTogether = 4;
  const int64_t width = kernels.panel_width;
  for (int64_t first = places.begin & -kTogether; first < places.end; first += kTogether) {
    const int64_t lane = first & (width - 1), start = (first - lane) * key_depth + lane;
    for (int64_t at = start; at < start + key_depth * width; at += width) {
      std::memcpy(page + at, from + at, kTogether * sizeof(Word));
    }
  }
  for (int64_t panel = 0; panel < value_columns; panel += width) {
    const int64_t columns = std::min(width, value_columns - panel);
    for (int64_t i = places.begin; i < std::min(places.end, places.begin + value_depth); ++i) {
      const int64_t at = values_at + panel * value_depth + (i & (value_depth - 1)) * columns;
      std::memcpy(page + at, from + at, columns * sizeof(Word));
    }
  }
  for (int64_t at = scales_at + places.begin; at < words; at += kPageTokens) {
    std::memcpy(page + at, from + at, places.size() * sizeof(Word));
  }
}

void PageLayout::clear(Word* page) const {
  std::fill(page + (type.has_levels() ? scales_at : 0),
            page + (type.has_levels() ? words : values_at), 0);
}

void PageLayout::clear_keys(Word* page, int64_t first_place) const {
  if (first_place % kernels.lanes == 0) return;
  if (type.has_levels()) return void(std::fill_n(page + scales_at, kPageTokens, 0));
  const int64_t width = kernels.panel_width;
  std::fill_n(page + (first_place & -width) * key_depth, width * key_depth, 0);
}

}  // namespace ndt::kernel
