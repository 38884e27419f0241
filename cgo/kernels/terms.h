// The weights of Winograd's method: a matrix for each term of a tile.

#pragma once

#include <optional>

#include "cgo/kernels/pixels.h"

namespace ndt::kernel {

inline constexpr int kMostTerms = 36;

class Terms {
 public:
  // The arguments are those of winograd_convolution.
  Terms(const Format& format, const Filters& filters, int side, Pair padding);

  int64_t count() const { return std::ssize(matrices_); }
  const Panels& operator[](int64_t term) const { return matrices_[term]; }
  const float* bias() const { return bias_.get(); }
  // What rounds the input's terms, or null in float32.
  const PixelConverter* converter() const { return converter_ ? &*converter_ : nullptr; }

  // Gives some boxes of the output by the direct sum, in the same format.
  void run_directly(const Convolving& job, std::span<const Box> outputs) const;

 private:
  template <class Visit>
  void with_mixes(Visit visit) const;
  template <class Visit>
  void each_panel(const Matrix& direct, Visit visit) const;
  void set_exact(const Filters& filters);
  void set_rounded(const Filters& filters);

  const Sliding sliding_;
  const Buffer<float> bias_;
  std::vector<Matrix> matrices_;
  // Float32 has neither. It recovers the direct weights from the terms, and so keeps them only
  // once.
  std::optional<PixelConverter> converter_;
  std::unique_ptr<DirectConvolution> direct_;
};

}  // namespace ndt::kernel
