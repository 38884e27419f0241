// Reading the type of attention's pages.

#pragma once

#include "cgo/kernels/attention/page.h"
#include "cgo/layers/layouts.h"

namespace ndt::layers {

// A type of page goes by the dtype of its values.
inline const PageType& page_type(at::ScalarType values) {
  TORCH_CHECK(values == at::kFloat || values == at::kShort || values == at::kChar,
              "pages are float32, int16 or int8");
  if (values == at::kFloat) return kFloat32Pages;
  return values == at::kShort ? kInt16Pages : kInt8Pages;
}

// Part of a signature: how to keep and multiply keys and values that come with the queries.
inline const std::string kPages = "ScalarType? pages=None";

inline const PageType& read_pages(const IValue& value) {
  return page_type(value.isNone() ? at::kFloat : value.toScalarType());
}

}  // namespace ndt::layers
