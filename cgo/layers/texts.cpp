// Operators for texts that lie end to end. Unlike the others, they also work on a CPU without
// kernels.

#include <ATen/core/Tensor.h>
#include <ATen/ops/full_like_ops.h>
#include <ATen/ops/scaled_dot_product_attention_ops.h>

#include <cmath>

#include "cgo/kernels/attention/dense.h"
#include "cgo/kernels/threads.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// Extends a table of scores by distance, so that it reaches across `longest` tokens each way.
Tensor reaching(const Tensor& table, int64_t longest) {
  TORCH_CHECK(table.dim() == 2 && table.size(1) % 2 == 1, "the scores by distance have the shape ",
              table.sizes());
  const Tensor given = table.contiguous(), out = empty({table.size(0), 2 * longest + 1});
  const int64_t reach = table.size(1) / 2;
  float* to = floats(out);
  for (int64_t head = 0; head < table.size(0); ++head) {
    const float* middle = floats(given) + head * table.size(1) + reach;
    for (int64_t distance = -longest; distance <= longest; ++distance)
      *to++ = middle[std::clamp(distance, -reach, reach)];
  }
  return out;
}

// What one text adds to its scores. The mask needs no memory of its own unless it has both kinds.
struct TextMask {
  TextMask(const Tensor& by_distance, const float* by_key, int64_t length) {
    if (by_key && std::any_of(by_key, by_key + length, [](float score) { return score != 0; })) {
      scores = {const_cast<float*>(by_key), 0, 0, 0};
    }
    if (!by_distance.defined()) return;
    const int64_t width = by_distance.size(1), heads = by_distance.size(0);
    // Each query's row starts one place earlier in the table.
    const Heads sliding = {floats(by_distance) + width / 2, 0, heads > 1 ? width : 0, -1};
    if (!scores.data) {
      scores = sliding;
      return;
    }
    sum = empty({heads, length, length});
    for (int64_t row = 0; row < heads * length; ++row) {
      std::transform(by_key, by_key + length, sliding.at(0, row / length, row % length),
                     floats(sum) + row * length, std::plus());
    }
    scores = {floats(sum), 0, heads > 1 ? length * length : 0, length};
  }
  Heads scores = {};
  Tensor sum;
};

// Has ATen do what the kernel would.
void attend_plainly(const Attention& a) {
  const auto gathered = [&](const Heads& from, int64_t length, int64_t sharing = 1) {
    const Tensor out = empty({1, a.heads, a.queries, length});
    for (int64_t row = 0; row < a.heads * a.queries; ++row) {
      std::copy_n(from.at(0, row / a.queries / sharing, row % a.queries), length,
                  floats(out) + row * length);
    }
    return out;
  };
  const auto mask = a.mask.data ? std::optional(gathered(a.mask, a.keys)) : std::nullopt;
  const Tensor out =
      at::_ops::scaled_dot_product_attention::call(
          gathered(a.query, a.features), gathered(a.key, a.features, a.heads_per_key),
          gathered(a.value, a.features, a.heads_per_key), mask, 0, false, a.scale, false)
          .contiguous();
  for (int64_t row = 0; row < a.heads * a.queries; ++row) {
    std::copy_n(floats(out) + row * a.features, a.features,
                a.out.at(0, row / a.queries, row % a.queries));
  }
}

Tensor attend_within(const Tensor& query, const Tensor& key, const Tensor& value,
                     const Tensor& given_lengths, int64_t heads,
                     const std::optional<Tensor>& by_key,
                     const std::optional<Tensor>& by_distance) {
  TORCH_CHECK(query.dim() == 2 && key.dim() == 2 && key.size(0) == query.size(0) &&
                  value.sizes() == key.sizes() && heads > 0 && query.size(1) > 0 &&
                  query.size(1) % heads == 0 && key.size(1) > 0 &&
                  query.size(1) % key.size(1) == 0 && key.size(1) % (query.size(1) / heads) == 0,
              "the shapes ", query.sizes(), ", ", key.sizes(), " and ", value.sizes(),
              " do not make ", heads, " heads");
  const Tensor held_lengths = given_lengths.contiguous();
  const at::IntArrayRef lengths(held_lengths.data_ptr<int64_t>(), held_lengths.numel());
  const int64_t tokens = query.size(0), features = query.size(1) / heads;
  int64_t left = tokens, longest = 0;
  for (const int64_t length : lengths) {
    TORCH_CHECK(length >= 0 && length <= left, "the texts have more than the ", tokens, " tokens");
    left -= length;
    longest = std::max(longest, length);
  }
  TORCH_CHECK(left == 0, "the texts have fewer than the ", tokens, " tokens");
  const Tensor keys = by_key ? by_key->expand({tokens}).contiguous() : Tensor();
  const Tensor distances = by_distance ? reaching(*by_distance, longest) : Tensor();
  TORCH_CHECK(!by_distance || distances.size(0) == 1 || distances.size(0) == heads,
              "the scores by distance are for other heads");

  const auto rows = [](const Tensor& t) { return t.stride(1) == 1 ? t : t.contiguous(); };
  const Tensor q = rows(query), k = rows(key), v = rows(value), out = empty(query.sizes());
  int64_t first = 0;
  for (const int64_t length : lengths) {
    if (length == 0) continue;
    const auto text = [&](const Tensor& t) {
      return Heads{floats(t) + first * t.stride(0), 0, features, t.stride(0)};
    };
    const TextMask mask(distances, by_key ? floats(keys) + first : nullptr, length);
    const Attention attention{text(q),   text(k),     text(v),
                              text(out), mask.scores, 1,
                              heads,     length,      length,
                              features,  features,    static_cast<float>(1 / std::sqrt(features)),
                              false,     false,       query.size(1) / key.size(1)};
    kernels_for() ? attend(attention) : attend_plainly(attention);
    first += length;
  }
  return out;
}

Tensor rotate(const Tensor& given, const Tensor& given_cos, const Tensor& given_sin) {
  const Tensor x = given.contiguous(), cos = given_cos.contiguous(), sin = given_sin.contiguous();
  TORCH_CHECK(x.dim() == 2 && cos.dim() == 2 && cos.sizes() == sin.sizes() &&
                  cos.size(0) == x.size(0) && cos.size(1) > 0 && x.size(1) % (2 * cos.size(1)) == 0,
              "the angles ", cos.sizes(), " cannot turn the heads of ", x.sizes());
  const Tensor out = empty(x.sizes());
  const int64_t width = x.size(1), half = cos.size(1);
  parallel(x.size(0), width, [&](int64_t begin, int64_t end) {
    const float* from = floats(x) + begin * width;
    float* to = floats(out) + begin * width;
    for (int64_t row = begin; row < end; ++row) {
      const float *c = floats(cos) + row * half, *s = floats(sin) + row * half;
      for (const float* last = from + width; from < last; from += 2 * half, to += 2 * half) {
#pragma omp simd
        for (int64_t i = 0; i < half; ++i) {
          const float a = from[i], b = from[half + i];
          to[i] = a * c[i] - b * s[i];
          to[half + i] = b * c[i] + a * s[i];
        }
      }
    }
  });
  return out;
}

Tensor or_filled(const std::optional<Tensor>& given, const Tensor& like, int64_t fill) {
  return given ? *given : at::_ops::full_like::call(like, fill, {}, {}, {}, {}, {});
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // Each row is a token, which attends to those of its own text. The keys may have fewer heads.
  // `by_key` has a score to add for each token. `by_distance` has a row for each head or one for
  // all, whose middle is for a key at the query's own place, and whose ends serve all that lie
  // further.
  library.def(
      "attend_within(Tensor query, Tensor key, Tensor value, Tensor lengths, int heads, Tensor? "
      "by_key, "
      "Tensor? by_distance) -> Tensor",
      torch::dispatch(c10::DispatchKey::CPU, attend_within));
  // Turns each head's features in pairs that lie half a head apart, by each token's angles.
  library.def("rotate(Tensor self, Tensor cos, Tensor sin) -> Tensor",
              torch::dispatch(c10::DispatchKey::CPU, rotate));
  // Stands in for an input that the caller may leave out.
  library.def("or_filled(Tensor(a)? given, Tensor like, int fill) -> Tensor(a)", or_filled);
}

}  // namespace ndt::layers
