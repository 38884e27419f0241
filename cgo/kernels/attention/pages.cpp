// Attention over pages. The heads that share keys go through them together, and so do a few tokens,
// so a step of decoding reads each page once.

#include "cgo/kernels/attention/pages.h"

#include "cgo/kernels/attention/driver.h"
#include "cgo/kernels/attention/tasks.h"

namespace ndt::kernel {
namespace {

// Where the slices' tokens lie, among the rows and in the pages.
class Slices {
 public:
  explicit Slices(const PagedAttention& a) : a_(a), layout_(a.layout) {}

  // One head's part of the page that holds a token.
  Word* page(const TextSlice& slice, int64_t key_head, int64_t place) const {
    return slice.pages[place / kPageTokens - slice.first_page] + key_head * layout_.words;
  }

  template <class T>
  Strip<T> rows_at(Strip<T> all, const TextSlice& slice, int64_t place, int64_t head) const {
    const int64_t row = slice.first_row + place - slice.start;
    return {all.first + row * all.step + head * layout_.features, all.step};
  }

  // Stores those of a slice's tokens that lie in one page.
  void store(const TextSlice& slice, int64_t key_head, int64_t page_start, float* scratch) const {
    const int64_t first = std::max(slice.start, page_start);
    const int64_t end = std::min(slice.start + slice.count, page_start + kPageTokens);
    if (first >= end) return;
    layout_.store(page(slice, key_head, first), {first - page_start, end - page_start},
                  rows_at(a_.key, slice, first, key_head),
                  rows_at(a_.value, slice, first, key_head), scratch);
  }

  void store_all() const {
    std::vector<std::pair<const TextSlice*, int64_t>> pages;
    int64_t tokens = 0;
    for (const TextSlice& s : a_.slices) {
      for (int64_t i = s.start & -kPageTokens; i < s.start + s.count; i += kPageTokens) {
        pages.emplace_back(&s, i);
      }
      tokens += s.count;
    }
    const int64_t count = std::ssize(pages);
    parallel(a_.key_heads * count, 4 * layout_.features * tokens / count,
             kPageTokens * layout_.row_words, [&](int64_t begin, int64_t end, float* scratch) {
               for (int64_t i = begin; i < end; ++i) {
                 store(*pages[i % count].first, i / count, pages[i % count].second, scratch);
               }
             });
  }

 protected:
  const PagedAttention& a_;
  const PageLayout& layout_;
};

class PagedRun : Slices {
 public:
  PagedRun(const PagedAttention& a, const AttentionSplit& split)
      : Slices(a), split_(split), group_(a.heads / a.key_heads) {
    int64_t floats = 0;
    for (const AttentionTask& first : split.shared()) {
      parts_at_.push_back(floats);
      floats += part_count(first) * Partial::floats(layout_, first.rows());
    }
    parts_ = Buffer<float>(floats);
  }

  void run() const {
    // A task that has its pages to itself stores in them, which saves waking the threads twice.
    if (a_.key.first && !split_.reads_pages_once()) store_all();
    for (int64_t i = 0; split_.threads() > 1 && i < split_.threads(); ++i) {
      will_read(i, first_page(split_.task(i, 0)), layout_.words * sizeof(Word));
    }
    const int64_t rows = split_.most_rows();
    run_tasks(split_, rows * layout_.value_columns + Driver::scratch_floats(layout_, rows),
              [&](int64_t, const AttentionTask& task, const AttentionTask* next, float* scratch) {
                attend(task, next ? first_page(*next) : nullptr, scratch);
              });
    if (!split_.shared().empty()) join_parts();
  }

 private:
  const Word* first_page(const AttentionTask& task) const {
    return page(a_.slices[task.text], task.heads.begin / group_,
                task.keys.begin + task.pages.begin * kPageTokens);
  }

  void attend(const AttentionTask& task, const Word* next, float* scratch) const {
    const TextSlice& slice = a_.slices[task.text];
    const int64_t key_head = task.heads.begin / group_;
    const int64_t begin = task.keys.begin + task.pages.begin * kPageTokens;
    const int64_t end = std::min(task.keys.end, task.keys.begin + task.pages.end * kPageTokens);
    if (a_.key.first && split_.reads_pages_once()) {
      for (int64_t i = std::max(begin, slice.start & -kPageTokens); i < end; i += kPageTokens) {
        store(slice, key_head, i, scratch);
      }
    }
    Mixture mixture(layout_, task.rows(), scratch);
    Driver driver(
        layout_, a_.scoring,
        {task.places, task.heads, rows_at(a_.query, slice, task.places.begin, task.heads.begin)},
        scratch + task.rows() * layout_.value_columns);
    for (int64_t i = task.pages.begin, first = begin; first < end; ++i, first += kPageTokens) {
      const int64_t after = std::min(end, first + kPageTokens);
      const PageView view = {page(slice, key_head, first),
                             {first, after},
                             after < end ? page(slice, key_head, after) : next};
      if (task.pages.begin == 0) {
        driver.attend(view, mixture);
      } else {
        driver.attend(view, part(task.shared, 1 + i - split_.shared()[task.shared].pages.end));
      }
    }
    if (task.shared < 0) {
      write(task, {0, task.rows()}, mixture);
    } else if (task.pages.begin == 0) {
      mixture.save(part(task.shared, 0));
    }
  }

  // The first of some shared tasks leaves one part, and the others leave one for each page.
  static int64_t part_count(const AttentionTask& first) {
    return 1 + first.page_count() - first.pages.end;
  }

  Partial part(int64_t shared, int64_t index) const {
    const int64_t rows = split_.shared()[shared].rows();
    return {layout_, rows,
            parts_.get() + parts_at_[shared] + index * Partial::floats(layout_, rows)};
  }

  void join_parts() const {
    const std::vector<AttentionTask>& shared = split_.shared();
    const int64_t most = split_.most_rows();
    parallel(std::ssize(shared) * most, part_count(shared[0]) * (layout_.value_columns / 2 + 16),
             most * layout_.value_columns, [&](int64_t begin, int64_t end, float* scratch) {
               for (int64_t i = begin / most; i * most < end; ++i) {
                 const Range rows = {std::max<int64_t>(0, begin - i * most),
                                     std::min(shared[i].rows(), end - i * most)};
                 if (rows.size() <= 0) continue;
                 Mixture mixture(layout_, rows.size(), scratch);
                 for (int64_t j = 0; j < part_count(shared[i]); ++j) {
                   mixture.join(part(i, j), rows.begin);
                 }
                 write(shared[i], rows, mixture);
               }
             });
  }

  // Writes the results for those of a task's rows that a mixture has.
  void write(const AttentionTask& task, Range rows, const Mixture& mixture) const {
    const int64_t tokens = task.places.size();
    for (int64_t r = rows.begin, count; r < rows.end; r += count) {
      count = std::min(tokens - r % tokens, rows.end - r);
      mixture.write({r - rows.begin, r - rows.begin + count}, a_.scoring.blind_is_nan,
                    rows_at(a_.out, a_.slices[task.text], task.places.begin + r % tokens,
                            task.heads.begin + r / tokens));
    }
  }

  const AttentionSplit& split_;
  const int64_t group_;
  Buffer<float> parts_;
  std::vector<int64_t> parts_at_;  // for each shared task
};

}  // namespace

void store(const PagedAttention& a) {
  if (!a.slices.empty()) Slices(a).store_all();
}

void attend(const PagedAttention& a) {
  if (a.slices.empty()) return;
  std::vector<AttentionWork::Text> texts;
  texts.reserve(a.slices.size());
  for (const TextSlice& s : a.slices) {
    texts.push_back({{s.start, s.start + s.count}, s.keys});
  }
  const AttentionSplit split(
      {texts, a.key_heads, a.heads / a.key_heads, 2 * a.layout.features, a.scoring, true},
      thread_count());
  PagedRun(a, split).run();
}

}  // namespace ndt::kernel
