// Operators for texts that lie end to end. Unlike most others, they also work on a CPU without
// kernels.

#include <ATen/core/Tensor.h>
#include <ATen/ops/full_like_ops.h>
#include <ATen/ops/scaled_dot_product_attention_ops.h>

#include <functional>
#include <numeric>

#include "cgo/kernels/attention/dense.h"
#include "cgo/layers/page_types.h"
#include "cgo/layers/registration.h"
#include "cgo/layers/scoring.h"

namespace ndt::layers {
namespace {

// Has ATen do what the kernel would, for some queries of one text.
void attend_plainly(const DenseAttention& a, const DenseText& text, Range queries) {
  const Scoring& scoring = a.scoring;
  const Range keys = scoring.seen(queries, text.keys, 1);
  const auto gathered = [&](const Heads& from, Range tokens, int64_t sharing) {
    const Tensor out = empty({1, a.heads, tokens.size(), a.features});
    for (int64_t row = 0; row < a.heads * tokens.size(); ++row) {
      std::copy_n(from.at(row / tokens.size() / sharing, tokens.begin + row % tokens.size()),
                  a.features, floats(out) + row * a.features);
    }
    return out;
  };
  const Tensor query = gathered(text.query, queries, 1),
               key = gathered(text.key, keys, a.heads_per_key);
  const Tensor added = empty({1, a.heads, queries.size(), keys.size()});
  float* to = floats(added);
  for (int64_t row = 0; row < a.heads * queries.size(); ++row) {
    const int64_t head = row / queries.size(), place = queries.begin + row % queries.size();
    for (int64_t i = keys.begin; i < keys.end; ++i, ++to) {
      *to = scoring.added(head, i - place) + (text.mask.data ? text.mask.data[i] : 0);
      if (const RelativePositions& r = a.relative; r.keys) {
        const int64_t at = r.offset(head, i - place, a.features);
        const float *const q = text.query.at(head, place), *const k = text.key.at(
                                                               head / a.heads_per_key, i);
        *to = std::inner_product(q, q + a.features, r.keys + at, *to);
        *to = std::inner_product(k, k + a.features, r.queries + at, *to);
      }
      if (scoring.causal && i > place) *to = -INFINITY;
    }
  }
  if (scoring.cap > 0) {  // ATen has no cap, so the mask brings the whole score.
    added.add_(query.matmul(key.mT()).mul_(scoring.scale / scoring.cap).tanh_(), scoring.cap);
    query.zero_();
  }
  const Tensor out = at::_ops::scaled_dot_product_attention::call(
                         query, key, gathered(text.value, keys, a.heads_per_key), added, 0, false,
                         scoring.scale, false)
                         .contiguous();
  for (int64_t row = 0; row < a.heads * queries.size(); ++row) {
    std::copy_n(floats(out) + row * a.features, a.features,
                text.out.at(row / queries.size(), queries.begin + row % queries.size()));
  }
}

void attend_to_texts(const DenseAttention& a) {
  if (kernels_for()) return attend(a);
  constexpr int64_t kBlock = 512;
  for (const DenseText& text : a.texts) {
    for (int64_t first = 0; first < text.queries; first += kBlock)
      attend_plainly(a, text, {first, std::min(text.queries, first + kBlock)});
  }
}

// Reads the three arguments that describe them, which must outlive the result.
RelativePositions read_relative(const IValue* args, int64_t heads, int64_t features) {
  if (args[0].isNone() && args[1].isNone() && args[2].isNone()) return {};
  const Tensor &keys = args[0].toTensor(), &queries = args[1].toTensor();
  const Tensor& buckets = args[2].toTensor();
  TORCH_CHECK(keys.dim() == 3 && keys.size(0) == heads && keys.size(2) == features &&
                  queries.sizes() == keys.sizes() && buckets.dim() == 1 && buckets.numel() % 2 == 1,
              "the relative positions have the shapes ", keys.sizes(), ", ", queries.sizes(),
              " and ", buckets.sizes(), ", for ", heads, " heads of ", features, " features");
  TORCH_CHECK(keys.is_contiguous() && queries.is_contiguous() && buckets.is_contiguous(),
              "the relative positions are not contiguous");
  const std::span<const int64_t> all(buckets.data_ptr<int64_t>(), buckets.numel());
  const auto [least, most] = std::ranges::minmax(all);
  TORCH_CHECK(least >= 0 && most < keys.size(1), "a distance is in none of the ", keys.size(1),
              " buckets");
  const int64_t reach = buckets.numel() / 2;
  return {floats(keys), floats(queries), keys.size(1), all.data() + reach, reach};
}

IValue attend_within(const IValue* args) {
  const Tensor &query = args[0].toTensor(), &key = args[1].toTensor(), &value = args[2].toTensor();
  const int64_t heads = args[6].toInt();
  TORCH_CHECK(query.dim() == 2 && key.dim() == 2 && value.sizes() == key.sizes() && heads > 0 &&
                  query.size(1) > 0 && query.size(1) % heads == 0 && key.size(1) > 0 &&
                  query.size(1) % key.size(1) == 0 && key.size(1) % (query.size(1) / heads) == 0,
              "the shapes ", query.sizes(), ", ", key.sizes(), " and ", value.sizes(),
              " do not make ", heads, " heads");
  const int64_t features = query.size(1) / heads;
  const Tensor lengths = read_lengths(args[3], query.size(0));
  const Tensor key_lengths = read_lengths(args[4], key.size(0));
  TORCH_CHECK(lengths.numel() == key_lengths.numel(), "there are queries for ", lengths.numel(),
              " texts, but keys for ", key_lengths.numel());
  const Tensor by_key =
      args[5].isNone() ? Tensor() : args[5].toTensor().expand({key.size(0)}).contiguous();
  HeldScoring held = read_scoring(args + 8, heads, features);
  held.scoring.causal = args[7].toBool();

  const auto rows = [](const Tensor& t) { return t.stride(1) == 1 ? t : t.contiguous(); };
  const auto from = [&](const Tensor& t, int64_t first) {
    return Heads{floats(t) + first * t.stride(0), features, t.stride(0)};
  };
  const Tensor q = rows(query), k = rows(key), v = rows(value), out = empty(query.sizes());
  std::vector<DenseText> texts;
  Range queries = {}, keys = {};
  for (int64_t text = 0; text < lengths.numel(); ++text) {
    queries = {queries.end, queries.end + lengths.data_ptr<int64_t>()[text]};
    keys = {keys.end, keys.end + key_lengths.data_ptr<int64_t>()[text]};
    if (queries.size() == 0 || keys.size() == 0) {
      std::fill_n(floats(out) + queries.begin * out.size(1), queries.size() * out.size(1), 0);
      continue;
    }
    float* const mask = by_key.defined() ? floats(by_key) + keys.begin : nullptr;
    const bool masks = mask && std::any_of(mask, mask + keys.size(), std::identity());
    texts.push_back({.query = from(q, queries.begin),
                     .key = from(k, keys.begin),
                     .value = from(v, keys.begin),
                     .out = from(out, queries.begin),
                     .mask = {masks ? mask : nullptr, 0, 0},
                     .queries = queries.size(),
                     .keys = keys.size()});
  }
  attend_to_texts({.texts = texts,
                   .heads = heads,
                   .features = features,
                   .value_features = features,
                   .heads_per_key = query.size(1) / key.size(1),
                   .scoring = held.scoring,
                   .pages = read_pages(args[15]),
                   .relative = read_relative(args + 12, heads, features)});
  return out;
}

Tensor or_filled(const std::optional<Tensor>& given, const Tensor& like, int64_t fill) {
  return given ? *given : at::_ops::full_like::call(like, fill, {}, {}, {}, {}, {});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // Each row is a token. The queries of each text attend to the keys of the text with the same
  // number, which may have fewer heads. `by_key` has a score to add for each key. The last
  // three tensors are RelativePositions.
  define<attend_within, Needs::kNothing>(
      library, "attend_within",
      "(Tensor query, Tensor key, Tensor value, Tensor lengths, Tensor key_lengths, "
      "Tensor? by_key, int heads, bool causal, " +
          kScoring +
          ", Tensor? relative_keys=None, Tensor? relative_queries=None, Tensor? buckets=None, " +
          kPages + ") -> Tensor");
  // Stands in for an input that the caller may leave out.
  library.def("or_filled(Tensor(a)? given, Tensor like, int fill) -> Tensor(a)", or_filled);
}

}  // namespace ndt::layers
