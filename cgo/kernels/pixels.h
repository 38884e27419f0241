// The input of a direct convolution, in the form that tiles read.

#pragma once

#include <optional>

#include "cgo/kernels/convolution.h"

namespace ndt::kernel {

// Turns pixels into words: those of each group of channels in turn.
class PixelConverter {
 public:
  // With `unfolding`, a pixel is a whole window of the input, and a box counts in windows. That is
  // for one group, in a format by pixels, with no prelude and no dilation.
  PixelConverter(const Format& format, int64_t groups, int64_t group_channels,
                 std::optional<Sliding> unfolding = {});

  // For a format by pixels. Chooses a gain for each channel of the next group, and writes the
  // weights that suit those.
  void balance(In weights, int64_t outputs, int64_t taps, float* balanced);

  int64_t group_words() const { return group_words_; }
  int64_t words() const { return groups_ * group_words_; }

  // Copies a box of a job's input, which may reach into the padding, on the call's threads.
  Images gather(const Convolving& job, const Box& box, Word* scratch) const;
  // Converts some pixels of one group, in a format by pixels. It supplies the last of the gains.
  void round(int64_t group, Gains gains, In from, int64_t pixels, Out to) const;

 private:
  void gather_line(const Convolving& job, int64_t image, int64_t y, Range pixels, Word* to) const;
  Images unfold(const Images& in, const Box& box, const Images& copy) const;
  void convert(const Prelude& prelude, int64_t image, In from, int64_t pixels, Word* to) const;

  const Format& format_;
  int64_t groups_, group_channels_, group_words_;
  std::optional<Sliding> unfolding_;
  std::vector<float> gains_;  // for each group, in whole sets
};

}  // namespace ndt::kernel
