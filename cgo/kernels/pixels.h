// The input of a direct convolution, in the form that tiles read.

#pragma once

#include "cgo/kernels/convolution.h"

namespace ndt::kernel {

// Turns pixels into words: those of each group of channels in turn.
class PixelConverter {
 public:
  PixelConverter(const Format& format, int64_t groups, int64_t group_channels);

  // For the format kPixel8. Chooses a gain for each channel of the next group, and writes the
  // weights that suit those.
  void balance(In weights, int64_t outputs, int64_t taps, float* balanced);

  int64_t group_words() const { return group_words_; }
  int64_t words() const { return groups_ * group_words_; }

  // Copies a box of a job's input, which may reach into the padding, on the call's threads.
  Images gather(const Convolving& job, const Box& box, Word* scratch) const;

 private:
  void gather_line(const Convolving& job, int64_t image, int64_t y, Range pixels, Word* to) const;
  void convert(const Prelude& prelude, int64_t image, In from, int64_t pixels, Word* to) const;
  void convert_plain(In from, int64_t pixels, const Quantization* steps, Word* to) const;

  const Format& format_;
  int64_t groups_, group_channels_, group_words_;
  std::vector<float> gains_;  // for each group, in whole blocks
};

}  // namespace ndt::kernel
