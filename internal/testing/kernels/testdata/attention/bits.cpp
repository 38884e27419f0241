// Checks that attention gives the same bits on any number of threads.

#include "../tester.h"
#include "cgo/kernels/attention/dense.h"
#include "cgo/kernels/attention/pages.h"
#include "checks.h"

namespace ndt::kernel {
namespace {

constexpr const PageType* kPageTypes[] = {&kFloat32Pages, &kInt16Pages, &kInt8Pages};
constexpr int64_t kThreads[] = {2, 3, 7, 16, 64};

std::vector<float> random_floats(int64_t count) {
  std::vector<float> numbers(count);
  for (float& x : numbers) x = real();
  return numbers;
}

void expect_same(std::span<const float> got, std::span<const float> want) {
  expect("results are finite", 0,
         std::ranges::all_of(want, [](float x) { return std::isfinite(x); }), true);
  const auto [a, b] = std::ranges::mismatch(got, want);
  if (a != got.end()) expect("out", a - got.begin(), *a, *b);
}

// One text, whose last tokens are given over and over.
class PagedText {
 public:
  static constexpr int64_t kTokens = 700, kFeatures = 40;

  PagedText(const PageType& type, int64_t heads, int64_t key_heads, const Scoring& scoring)
      : layout_(type, kFeatures, kFeatures),
        heads_(heads),
        key_heads_(key_heads),
        scoring_(scoring),
        inputs_(random_floats((kTokens + 2) * heads * kFeatures)),
        memory_(divide_up(kTokens, kPageTokens) * key_heads * layout_.words) {
    for (int64_t i = 0; i < divide_up(kTokens, kPageTokens); ++i) {
      pages_.push_back(memory_.get() + i * key_heads * layout_.words);
    }
  }

  // Returns the results for the tokens from `start` on, after spoiling the pages that begin there.
  std::vector<float> attend_from(int64_t start) const {
    const int64_t width = heads_ * kFeatures, count = kTokens - start;
    for (int64_t i = divide_up(start, kPageTokens); i < std::ssize(pages_); ++i) {
      std::fill_n(pages_[i], key_heads_ * layout_.words, NAN);
    }
    std::vector<float> out(count * width, NAN);
    const TextSlice slice = {0, start, count, kTokens, 0, pages_.data()};
    const auto rows = [&](int64_t later) { return In{&inputs_[(start + later) * width], width}; };
    attend(PagedAttention{layout_,
                          rows(0),
                          rows(1),
                          rows(2),
                          {out.data(), width},
                          heads_,
                          key_heads_,
                          scoring_,
                          {&slice, 1}});
    return out;
  }

 private:
  const PageLayout layout_;
  const int64_t heads_, key_heads_;
  const Scoring scoring_;
  const std::vector<float> inputs_;
  const Buffer<float> memory_;
  std::vector<float*> pages_;
};

}  // namespace

void check_dense_bits() {
  constexpr int64_t kHeads = 4, kFeatures = 32, kWidth = kHeads * kFeatures, kLongest = 200;
  std::vector<float> inputs = random_floats((kLongest + 2) * kWidth),
                     mask = random_floats(kLongest * kLongest);
  for (int64_t i = 0; i < std::ssize(mask); ++i) {
    if (std::abs(i / kLongest - i % kLongest) > 40) mask[i] = -INFINITY;
  }
  const Scoring scorings[] = {
      {.scale = 0.3F}, {.scale = 0.3F, .causal = true}, {.scale = 0.3F, .window = {-30, 31}}};
  for (const PageType* type : kPageTypes) {
    for (const Scoring& scoring : scorings) {
      const auto run = [&](int64_t threads) {
        describe("%ld values in a word, scoring %ld, %ld threads", type->values_in_word,
                 &scoring - scorings, threads);
        std::vector<float> out((2 * kLongest + 20) * kWidth, NAN);
        const auto heads = [&](float* data) { return Heads{data, kFeatures, kWidth}; };
        const auto text = [&](int64_t first, int64_t tokens, float* added) {
          return DenseText{heads(&inputs[0]),
                           heads(&inputs[kWidth]),
                           heads(&inputs[2 * kWidth]),
                           heads(&out[first * kWidth]),
                           {added, 0, kLongest},
                           tokens,
                           tokens};
        };
        const DenseText texts[] = {text(0, kLongest, nullptr), text(kLongest, 20, nullptr),
                                   text(kLongest + 20, kLongest, mask.data())};
        pretended_threads = threads;
        attend(DenseAttention{texts, kHeads, kFeatures, kFeatures, 2, scoring, *type});
        return out;
      };
      const std::vector<float> want = run(1);
      for (const int64_t threads : kThreads) expect_same(run(threads), want);
    }
  }
}

void check_paged_bits() {
  const std::vector<float> table = random_floats(7 * 21);
  const Scoring scorings[] = {{.scale = 0.3F, .causal = true},
                              {.scale = 1,
                               .cap = 3,
                               .causal = true,
                               .window = {-299, 300},
                               .by_distance = {&table[10], 21, 10}}};
  for (const PageType* type : kPageTypes) {
    for (const Scoring& scoring : scorings) {
      for (const auto& [heads, key_heads] : {std::pair(7, 1), std::pair(3, 3)}) {
        const PagedText text(*type, heads, key_heads, scoring);
        pretended_threads = 1;
        const std::vector<float> want = text.attend_from(0);
        for (const int64_t threads : kThreads) {
          for (const int64_t count : {1, 2, 8, 62, 150}) {
            describe("%ld values in a word, scoring %ld, %ld heads, %ld tokens, %ld threads",
                     type->values_in_word, &scoring - scorings, heads, count, threads);
            pretended_threads = threads;
            const std::vector<float> got = text.attend_from(PagedText::kTokens - count);
            expect_same(got, std::span(want).last(got.size()));
          }
        }
      }
    }
  }
}

}  // namespace ndt::kernel
