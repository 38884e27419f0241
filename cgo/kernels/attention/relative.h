// DeBERTa's disentangled attention, in which the distance between two tokens has a key and a query
// of its own. They give scores that the driver adds as it adds a mask.

#pragma once

#include "cgo/kernels/attention/page.h"

namespace ndt::kernel {

// A score gains query . keys[head, bucket] + key . queries[head, bucket], which is not scaled.
struct RelativePositions {
  const float* keys = nullptr;  // [head, bucket, feature]; null for none
  const float* queries = nullptr;
  int64_t buckets = 0;
  const int64_t* middle = nullptr;  // the bucket of each distance from a query to a key, about 0
  int64_t reach = 0;                // The bucket of this distance serves all that are further.

  // Where a distance's features start, in either table.
  int64_t offset(int64_t head, int64_t distance, int64_t features) const {
    return (head * buckets + middle[std::clamp(distance, -reach, reach)]) * features;
  }
};

// Some tokens in a row, for one head.
struct Tokens {
  In rows;
  Range places;
};

// Both tables, laid out as a page's keys are, with a column for each distance. A token's products
// with the columns are then its scores for the other tokens in order, and the next token's start
// one column earlier. So nothing is gathered.
class RelativeScores {
 public:
  // It serves texts of up to `longest` tokens.
  RelativeScores(const RelativePositions& positions, const PageLayout& layout, int64_t heads,
                 int64_t longest);

  int64_t scratch_floats(int64_t queries) const;
  // Returns a row for each query, which lies in the scratch, with a score for each key.
  Out find(int64_t head, Tokens queries, Tokens keys, float* scratch) const;

 private:
  enum Side { kForQueries, kForKeys };

  Word* table(int64_t head, Side side) const {
    return tables_.get() + (2 * head + side) * columns_ * (layout_.key_depth + 1);
  }
  void pack(const RelativePositions& positions, int64_t head, Side side, int64_t column,
            float* scratch) const;
  int64_t product_floats(int64_t tokens, int64_t others) const;
  Out multiply(const Word* table, Tokens tokens, Range others, float* scratch) const;

  const PageLayout& layout_;
  const int64_t longest_, columns_;
  const Buffer<float> tables_;  // Each has its panels, and then a scale for each column.
};

}  // namespace ndt::kernel
