// Joining what each page gives some queries.

#include "cgo/kernels/attention/mixture.h"

namespace ndt::kernel {

Mixture::Mixture(const PageLayout& layout, int64_t rows, float* memory)
    : layout_(layout), rows_(rows), mixed_{memory, layout.value_columns} {
  const int64_t padded = (rows + layout.kernels.lanes - 1) & -layout.kernels.lanes;
  std::fill_n(most_, padded, kLowestScore);
  std::fill_n(sum_, padded, 0);
  std::fill_n(memory, rows * mixed_.step, 0);
}

void Mixture::join(Softmax page) {
  layout_.kernels.join_softmax(page, rows_, {most_, sum_, step_}, fade_);
}

void Mixture::join(Softmax page, PageProduct& values) {
  join(page);
  values.out = mixed_;
  values.row_scales = step_;
  values.fades = fade_;
}

void Mixture::join(const Partial& part, int64_t first_row) {
  const auto [most, sum, step] = part.softmax;
  join({most + first_row, sum + first_row, step + first_row});
  layout_.kernels.join_mixed({part.mixed.first + first_row * part.mixed.step, part.mixed.step},
                             step_, fade_, {rows_, mixed_.step}, mixed_);
}

void Mixture::save(const Partial& part) const {
  std::copy_n(most_, rows_, part.softmax.most);
  std::copy_n(sum_, rows_, part.softmax.sum);
  std::fill_n(part.softmax.step, rows_, 1);
  std::copy_n(mixed_.first, rows_ * mixed_.step, part.mixed.first);
}

void Mixture::write(Range rows, bool blind_is_nan, Out out) const {
  float factors[kMostQueryRows];
  for (int64_t i = 0; i < rows.size(); ++i) {
    const float sum = sum_[rows.begin + i];
    factors[i] = sum == 0 && !blind_is_nan ? 1 : 1 / sum;
  }
  layout_.kernels.combine(Arithmetic::kMultiply,
                          {{mixed_.first + rows.begin * mixed_.step, mixed_.step}},
                          {{factors, 1}, true}, {rows.size(), layout_.value_features}, out);
}

}  // namespace ndt::kernel
