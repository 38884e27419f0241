// Convolutions that each feed the next. Arguments are trusted here: cgo/layers checks them.

#pragma once

#include "cgo/kernels/convolution.h"

namespace ndt::kernel {

struct Link {
  const Convolution* kernel;  // direct or depthwise, unless it is the only link
  Sliding sliding;
  Convolving job;
};

// Runs the links in turn. Only the first's input and the last's output have data. The images
// between them are made a few lines at a time, so that they stay in the cache. The result has the
// same bits as that of the links run apart.
void run_chain(std::span<const Link> links);

}  // namespace ndt::kernel
