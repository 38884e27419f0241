// Scaled dot-product attention.

#include <ATen/core/Tensor.h>
#include <ATen/ops/scaled_dot_product_attention_ops.h>

#include <cmath>

#include "cgo/kernels/attention/dense.h"
#include "cgo/layers/arguments.h"
#include "cgo/layers/page_types.h"
#include "cgo/layers/registration.h"

namespace ndt::layers {
namespace {

// Whether the kernel takes these: four dimensions, of which only the heads of keys and values may
// be fewer than those of the queries.
bool suits_attention(const Tensor& query, const Tensor& key, const Tensor& value, bool grouped) {
  for (const Tensor* t : {&query, &key, &value}) {
    if (t->dim() != 4 || t->numel() == 0 || t->size(0) != query.size(0)) return false;
  }
  const int64_t heads = query.size(1), shared = key.size(1);
  return value.size(1) == shared && key.size(3) == query.size(3) &&
         (shared == heads || shared == 1 || (grouped && heads % shared == 0));
}

IValue attention(const IValue* args) {
  Tensor query = args[0].toTensor(), key = args[1].toTensor(), value = args[2].toTensor();
  const auto given_mask = args[3].toOptional<Tensor>();
  const bool causal = args[4].toBool(), grouped = args[6].toBool(), blind_is_nan = args[7].toBool();
  const auto scale = args[5].toOptional<double>();
  TORCH_CHECK(key.size(-2) == value.size(-2), "there are ", key.size(-2), " keys but ",
              value.size(-2), " values");
  // A few queries, as in decoding, would not repay the packing of many keys.
  const bool pays = blind_is_nan || query.size(-2) >= 6 || key.size(-2) <= 64;
  if (!suits_attention(query, key, value, grouped) || !pays || (causal && given_mask)) {
    return at::_ops::scaled_dot_product_attention::call(query, key, value, given_mask, 0, causal,
                                                        scale, grouped);
  }
  for (Tensor* t : {&query, &key, &value}) {
    if (t->stride(3) != 1) *t = contiguous(*t);
  }

  const int64_t batch = query.size(0), heads = query.size(1), queries = query.size(2);
  const int64_t keys = key.size(2), features = query.size(3), value_features = value.size(3);
  Tensor mask;
  if (given_mask) {
    mask = given_mask->expand({batch, heads, queries, keys});
    if (mask.stride(3) != 1) mask = contiguous(mask);
  }
  // Models concatenate the heads next. In this layout that needs no copy.
  Tensor out = at::detail::empty_strided_cpu(
      {batch, heads, queries, value_features},
      {queries * heads * value_features, value_features, heads * value_features, 1}, at::kFloat);
  std::vector<DenseText> texts;
  texts.reserve(batch);
  for (int64_t i = 0; i < batch; ++i) {
    const auto view = [i](const Tensor& t) {
      return t.defined() ? Heads{floats(t) + i * t.stride(0), t.stride(1), t.stride(2)} : Heads{};
    };
    texts.push_back({view(query), view(key), view(value), view(out), view(mask), queries, keys});
  }
  const Scoring scoring = {.scale = static_cast<float>(scale.value_or(1 / std::sqrt(features))),
                           .causal = causal,
                           .blind_is_nan = blind_is_nan,
                           .mask_fills = args[8].toBool()};
  attend(
      {texts, heads, features, value_features, heads / key.size(1), scoring, read_pages(args[9])});
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(ndtorch, library) {
  // `blind_is_nan` and `mask_fills` are for attention that a model spells out with softmax, and
  // with masked_fill. See Scoring.
  define<attention>(library, "attention",
                    "(Tensor query, Tensor key, Tensor value, Tensor? mask, bool is_causal, "
                    "float? scale, bool enable_gqa=False, bool blind_is_nan=False, "
                    "bool mask_fills=False, " +
                        kPages + ") -> Tensor");
}

}  // namespace ndt::layers
