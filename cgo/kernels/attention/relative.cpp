// The scores that relative positions add.

#include "cgo/kernels/attention/relative.h"

#include "cgo/kernels/threads.h"

namespace ndt::kernel {
namespace {

// Tokens that are multiplied together waste a column for each one of them.
constexpr int64_t kKeysTogether = 32;

}  // namespace

RelativeScores::RelativeScores(const RelativePositions& positions, const PageLayout& layout,
                               int64_t heads, int64_t longest)
    : layout_(layout),
      longest_(longest),
      columns_(round_up(2 * longest - 1, layout.kernels.panel_width)),
      tables_(2 * heads * columns_ * (layout.key_depth + 1)) {
  const int64_t width = layout.kernels.panel_width, panels = columns_ / width;
  parallel(2 * heads * panels, width * layout.features,
           width * (layout.features + layout.row_words),
           [&](int64_t begin, int64_t end, float* scratch) {
             for (int64_t i = begin; i < end; ++i) {
               pack(positions, i / panels / 2, static_cast<Side>(i / panels % 2),
                    i % panels * width, scratch);
             }
           });
}

// Column c is for the token that lies c + 1 - longest places after the one that it multiplies.
void RelativeScores::pack(const RelativePositions& positions, int64_t head, Side side,
                          int64_t column, float* scratch) const {
  const int64_t width = layout_.kernels.panel_width, features = layout_.features;
  for (int64_t i = 0; i < width; ++i) {
    const int64_t after = column + i + 1 - longest_;
    const float* const row = side == kForQueries
                                 ? positions.keys + positions.offset(head, after, features)
                                 : positions.queries + positions.offset(head, -after, features);
    std::copy_n(row, features, scratch + i * features);
  }
  Word* const panels = table(head, side);
  In rows = {scratch, features};
  if (layout_.type.has_levels()) {
    const Out words = {scratch + width * features, layout_.row_words};
    layout_.kernels.to_shorts(rows, {width, features}, words,
                              panels + columns_ * layout_.key_depth + column);
    rows = {words.first, words.step};
  }
  layout_.kernels.transpose(rows, {layout_.key_depth, width},
                            {panels + column * layout_.key_depth, width});
}

int64_t RelativeScores::product_floats(int64_t tokens, int64_t others) const {
  const int64_t lanes = layout_.kernels.lanes;
  return tokens * (round_up(tokens + others, lanes) + lanes + layout_.row_words);
}

int64_t RelativeScores::scratch_floats(int64_t queries) const {
  return product_floats(queries, longest_) + product_floats(kKeysTogether, queries) +
         queries * kKeysTogether;
}

// Returns a row for each of the tokens, with its score for each of the others.
Out RelativeScores::multiply(const Word* table, Tokens tokens, Range others, float* scratch) const {
  const int64_t count = tokens.places.size(), depth = layout_.key_depth;
  const int64_t lanes = layout_.kernels.lanes, width = layout_.kernels.panel_width;
  const int64_t first_tokens = others.begin - tokens.places.begin + longest_ - 1;
  const Range columns = {(first_tokens + 1 - count) & -lanes, first_tokens + others.size()};
  const int64_t step = round_up(columns.size(), lanes);

  alignas(64) float scales[kMostQueryRows];
  const bool has_levels = layout_.type.has_levels();
  if (has_levels) {
    const Out words = {scratch + count * step, layout_.row_words};
    layout_.kernels.to_shorts(tokens.rows, {count, layout_.features}, words, scales);
    tokens.rows = {words.first, words.step};
  }
  for (int64_t column = columns.begin, end; column < columns.end; column = end) {
    const int64_t panel = column & -width;
    end = std::min(columns.end, panel + width);
    layout_.loops.multiply_keys(
        {.rows = tokens.rows,
         .extent = {count, end - column},
         .depth = depth,
         .panels = table + panel * depth + (column - panel),
         .panel_columns = width,
         .panel_depth = depth,
         .next = nullptr,
         .out = {scratch + (column - columns.begin), step},
         .row_scales = scales,
         .column_scales = has_levels ? table + columns_ * depth + column : nullptr});
  }
  return {scratch + (first_tokens - columns.begin), step - 1};
}

Out RelativeScores::find(int64_t head, Tokens queries, Tokens keys, float* scratch) const {
  const int64_t count = queries.places.size();
  const Out scores = multiply(table(head, kForQueries), queries, keys.places, scratch);
  float* const products = scratch + product_floats(count, longest_);
  float* const turned = products + product_floats(kKeysTogether, count);
  for (int64_t done = 0; done < keys.places.size(); done += kKeysTogether) {
    const Extent extent = {count, std::min(kKeysTogether, keys.places.size() - done)};
    const int64_t first = keys.places.begin + done;
    const Tokens some = {{keys.rows.first + done * keys.rows.step, keys.rows.step},
                         {first, first + extent.length}};
    const Out by_key = multiply(table(head, kForKeys), some, queries.places, products);
    layout_.kernels.transpose({by_key.first, by_key.step}, extent, {turned, kKeysTogether});
    layout_.kernels.combine(Arithmetic::kAdd, {{scores.first + done, scores.step}},
                            {{turned, kKeysTogether}}, extent, {scores.first + done, scores.step});
  }
  return scores;
}

}  // namespace ndt::kernel
