// Attention over dense keys. They are laid out in pages first.

#include "cgo/kernels/attention/dense.h"

#include <cstring>
#include <optional>

#include "cgo/kernels/attention/driver.h"
#include "cgo/kernels/attention/tasks.h"

namespace ndt::kernel {
namespace {

// With fewer keys or features, rounding them takes longer than it saves.
constexpr int64_t kFewestRoundedKeys = 48, kFewestRoundedFeatures = 32;

bool all_hidden(const float* mask, int64_t count) {
  return mask[0] == -INFINITY && std::memcmp(mask, mask + 1, (count - 1) * sizeof(float)) == 0;
}

bool hides(const Queries& queries, Range keys) {
  const In mask = queries.mask;
  if (!mask.first) return false;
  for (int64_t i = 0; i < (mask.step == 0 ? 1 : queries.places.size()); ++i) {
    if (!all_hidden(mask.first + i * mask.step + keys.begin, keys.size())) return false;
  }
  return true;
}

// Attention for the texts that get one type of page.
class DenseRun {
 public:
  DenseRun(const DenseAttention& a, const PageType& type, std::span<const DenseText* const> texts)
      : a_(a),
        layout_(type, a.features, a.value_features),
        texts_(texts),
        key_heads_(a.heads / a.heads_per_key) {
    int64_t longest = 0;
    for (const DenseText* text : texts) {
      sizes_.push_back({{0, text->queries}, text->keys});
      most_pages_ = std::max(most_pages_, divide_up(text->keys, kPageTokens));
      longest = std::max({longest, text->queries, text->keys});
    }
    if (a.relative.keys) relative_.emplace(a.relative, layout_, a.heads, longest);
  }

  void run() const {
    const AttentionSplit split(
        {sizes_, a_.heads, 1, a_.features + a_.value_features, a_.scoring, false}, thread_count());
    const int64_t rows = split.most_rows(), head_words = most_pages_ * layout_.words;
    const int64_t floats =
        std::max(kPageTokens * layout_.row_words,
                 rows * layout_.value_columns + Driver::scratch_floats(layout_, rows) +
                     (relative_ ? relative_->scratch_floats(rows) : 0));
    const int64_t streams = std::ssize(texts_) * key_heads_;
    if (split.threads() > streams) {  // They share each head, so they share its packing too.
      const Buffer<float> pages(streams * head_words);
      parallel(streams * most_pages_, kPageTokens * a_.features, floats,
               [&](int64_t begin, int64_t end, float* scratch) {
                 for (int64_t i = begin; i < end; ++i) {
                   pack(i / most_pages_, i % most_pages_, pages.get() + i * layout_.words, scratch);
                 }
               });
      return run_tasks(
          split, floats,
          [&](int64_t, const AttentionTask& task, const AttentionTask*, float* scratch) {
            attend(task, pages.get() + stream(task) * head_words, scratch);
          });
    }
    std::vector<int64_t> packed(split.threads(), -1);  // the stream that each thread holds
    run_tasks(split, head_words + floats,
              [&](int64_t thread, const AttentionTask& task, const AttentionTask*, float* pages) {
                if (const int64_t wanted = stream(task); packed[thread] != wanted) {
                  for (int64_t i = 0; i < divide_up(texts_[task.text]->keys, kPageTokens); ++i) {
                    pack(wanted, i, pages + i * layout_.words, pages + head_words);
                  }
                  packed[thread] = wanted;
                }
                attend(task, pages, pages + head_words);
              });
  }

 private:
  // A stream is one head of one text's keys and values.
  int64_t stream(const AttentionTask& task) const {
    return task.text * key_heads_ + task.heads.begin / a_.heads_per_key;
  }

  void pack(int64_t stream, int64_t index, Word* page, float* scratch) const {
    const DenseText& text = *texts_[stream / key_heads_];
    const int64_t head = stream % key_heads_, first = index * kPageTokens;
    const int64_t count = std::min(kPageTokens, text.keys - first);
    if (count <= 0) return;
    layout_.clear_keys(page, count);
    layout_.store(page, {0, count}, {text.key.at(head, first), text.key.token_step},
                  {text.value.at(head, first), text.value.token_step}, scratch);
  }

  void attend(const AttentionTask& task, const Word* pages, float* scratch) const {
    const DenseText& text = *texts_[task.text];
    const int64_t head = task.heads.begin, place = task.places.begin;
    Queries queries = {
        task.places,
        task.heads,
        {text.query.at(head, place), text.query.token_step},
        {text.mask.data ? text.mask.at(head, place) : nullptr, text.mask.token_step}};
    if (relative_) {
      queries.mask = with_relative(task, queries, scratch);
      scratch += relative_->scratch_floats(task.rows());
    }
    Mixture mixture(layout_, task.rows(), scratch);
    Driver driver(layout_, a_.scoring, queries, scratch + task.rows() * layout_.value_columns);
    bool has_any = false;  // One page always stays, so that a query of NaN gives NaN.
    for (int64_t first = task.keys.begin; first < task.keys.end; first += kPageTokens) {
      const Range keys = {first, std::min(task.keys.end, first + kPageTokens)};
      if ((has_any || keys.end < task.keys.end) && hides(queries, keys)) continue;
      has_any = true;
      driver.attend({pages + first / kPageTokens * layout_.words, keys}, mixture);
    }
    mixture.write({0, task.rows()}, a_.scoring.blind_is_nan,
                  {text.out.at(head, place), text.out.token_step});
  }

  // Returns the queries' mask, with the scores of relative positions added.
  In with_relative(const AttentionTask& task, const Queries& queries, float* scratch) const {
    const DenseText& text = *texts_[task.text];
    const int64_t head = task.heads.begin;
    const Tokens keys = {{text.key.at(head / a_.heads_per_key), text.key.token_step},
                         {0, task.keys.end}};
    const Out scores = relative_->find(head, {queries.first_head, task.places}, keys, scratch);
    const In sums = {scores.first, scores.step};
    if (queries.mask.first) {
      layout_.kernels.combine(Arithmetic::kAdd, {sums}, {queries.mask},
                              {task.rows(), task.keys.end}, scores);
    }
    return sums;
  }

  const DenseAttention& a_;
  const PageLayout layout_;
  const std::span<const DenseText* const> texts_;
  const int64_t key_heads_;
  std::vector<AttentionWork::Text> sizes_;
  int64_t most_pages_ = 0;
  std::optional<RelativeScores> relative_;
};

// Counts the keys that are not padding, so that a text's batch cannot change how it is computed.
// Any mask lets a real token see itself, and hides padding by -10000 or less.
int64_t real_keys(const DenseText& text) {
  if (!text.mask.data) return text.keys;
  int64_t count = 0;
  for (int64_t i = 0; i < text.keys; ++i) {
    count += text.mask.at(0, std::min(i, text.queries - 1))[i] > -9000;
  }
  return count;
}

}  // namespace

void attend(const DenseAttention& a) {
  std::vector<const DenseText*> exact, rounded;
  const bool may_round =
      a.pages.has_levels() && std::min(a.features, a.value_features) >= kFewestRoundedFeatures;
  for (const DenseText& text : a.texts) {
    const bool rounds = may_round && real_keys(text) >= kFewestRoundedKeys;
    (rounds ? rounded : exact).push_back(&text);
  }
  if (!exact.empty()) DenseRun(a, kFloat32Pages, exact).run();
  if (!rounded.empty()) DenseRun(a, a.pages, rounded).run();
}

}  // namespace ndt::kernel
