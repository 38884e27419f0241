// The steps from some queries and a page to what the page gives them.

#include "cgo/kernels/attention/driver.h"

namespace ndt::kernel {

Driver::Driver(const PageLayout& layout, const Scoring& scoring, const Queries& queries,
               float* scratch)
    : layout_(layout),
      scoring_(scoring),
      queries_(queries),
      rows_(queries.rows()),
      words_{scratch, layout.row_words},
      scores_{scratch + rows_ * words_.step, kPageTokens},
      added_{scores_.first + rows_ * kPageTokens, kPageTokens} {
  const int64_t tokens = queries.places.size(), features = layout.features;
  // The heads of a lone token are rows too.
  const int64_t together = tokens == 1 ? rows_ : tokens;
  In from = {queries.first_head.first, tokens == 1 ? features : queries.first_head.step};
  for (int64_t r = 0; r < rows_; r += together, from.first += features) {
    const Out to = {words_.first + r * words_.step, words_.step};
    if (layout.type.has_levels()) {
      layout.kernels.to_shorts(from, {together, features}, to, scales_ + r);
    } else {
      layout.kernels.activate({}, from, {together, features}, to);
    }
  }
}

void Driver::attend(const PageView& page, Mixture& mixture) {
  alignas(64) float most[kMostQueryRows], sum[kMostQueryRows], step[kMostQueryRows];
  PageProduct values = share(page, {most, sum, step});
  mixture.join({most, sum, step}, values);
  layout_.loops.multiply_values(values);
}

void Driver::attend(const PageView& page, const Partial& part) {
  PageProduct values = share(page, part.softmax);
  values.out = part.mixed;
  layout_.loops.multiply_values(values);
}

In Driver::find_scores(const PageView& page, float* most) {
  score(page);
  if (scoring_.cap > 0) squash({rows_, page.keys.size()});
  scale(page.keys, most);
  return {scores_.first, scores_.step};
}

PageProduct Driver::share(const PageView& page, Softmax softmax) {
  const Extent extent = {rows_, page.keys.size()};
  find_scores(page, softmax.most);
  const float* const scales =
      layout_.type.has_levels() ? page.words + layout_.scales_at + kPageTokens : nullptr;
  layout_.loops.share(scores_, extent, scales, softmax);
  return {.rows = {scores_.first, scores_.step},
          .extent = {rows_, layout_.value_columns},
          .depth = std::min(layout_.value_depth, page.keys.size()),
          .panels = page.words + layout_.values_at,
          .panel_columns = layout_.value_columns,
          .panel_depth = layout_.value_depth,
          .next = page.next ? page.next + layout_.values_at : nullptr,
          .out = {}};
}

void Driver::score(const PageView& page) {
  constexpr int64_t kLineWords = 16;
  for (int64_t i = layout_.scales_at; page.next && i < layout_.words; i += kLineWords) {
    __builtin_prefetch(page.next + i, 0, 2);
  }
  layout_.loops.multiply_keys(
      {.rows = {words_.first, words_.step},
       .extent = {rows_, page.keys.size()},
       .depth = layout_.key_depth,
       .panels = page.words,
       .panel_columns = kPageTokens,
       .panel_depth = layout_.key_depth,
       .next = page.next,
       .out = scores_,
       .row_scales = scales_,
       .column_scales = layout_.type.has_levels() ? page.words + layout_.scales_at : nullptr});
}

// Leaves each score as a part of the cap.
void Driver::squash(Extent extent) const {
  const In scores = {scores_.first, scores_.step};
  const float factor = scoring_.scale / scoring_.cap;
  layout_.kernels.combine(Arithmetic::kMultiply, {scores}, {{&factor}, true}, extent, scores_);
  layout_.kernels.activate({Activation::kTanh}, scores, extent, scores_);
}

void Driver::scale(Range keys, float* most) {
  const int64_t tokens = queries_.places.size();
  const bool by_head = scoring_.by_distance.head_step != 0;
  Scores scores = {
      .rows = scores_,
      .extent = {tokens, keys.size()},
      .scale = scoring_.cap > 0 ? scoring_.cap : scoring_.scale,
      .mask = find_added(queries_.heads.begin, keys),
      .visible = scoring_.causal ? queries_.places.begin + 1 - keys.begin : keys.size(),
      .mask_fills = scoring_.mask_fills};
  // The heads go together if every row sees the same.
  if (!by_head && scores.mask.step == 0 && scores.visible >= keys.size()) {
    scores.extent.rows = rows_;
  }
  for (int64_t r = 0; r < rows_; r += scores.extent.rows) {
    if (by_head && r > 0) scores.mask = find_added(queries_.heads.begin + r / tokens, keys);
    scores.rows.first = scores_.first + r * scores_.step;
    layout_.kernels.scale_scores(scores, most + r);
  }
}

// Returns all that is added to one head's scores, which may be null.
In Driver::find_added(int64_t head, Range keys) {
  const Range places = queries_.places;
  const In mask = queries_.mask;
  const In masked = {mask.first ? mask.first + keys.begin : nullptr, mask.step};
  const Range distances = {keys.begin - (places.end - 1), keys.end - places.begin};
  if (!scoring_.by_distance.middle && distances.begin >= scoring_.window.begin &&
      distances.end <= scoring_.window.end) {
    return masked;
  }
  for (int64_t i = 0; i < distances.size(); ++i) {
    by_distance_[i] = scoring_.added(head, distances.begin + i);
  }
  // Each query's row starts one place earlier.
  const In sliding = {by_distance_ + places.size() - 1, places.size() == 1 ? 0 : -1};
  if (!masked.first) return sliding;
  layout_.kernels.combine(Arithmetic::kAdd, {masked}, {sliding}, {places.size(), keys.size()},
                          added_);
  return {added_.first, places.size() == 1 ? 0 : added_.step};
}

}  // namespace ndt::kernel
