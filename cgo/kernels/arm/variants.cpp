// Which kernels an Arm CPU can run.

#include <sys/auxv.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {

extern const Kernels kNeon, kNeonDot;

// NEON is part of libtorch's lowest capability, so there is nothing for that to hold back.
std::vector<Variant> variants(std::string_view) {
  return {
      {&kNeon, Precision::kFloat32, true},
      {&kNeonDot, Precision::kInt8, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
      {&kNeon, Precision::kInt8, true},
  };
}

}  // namespace ndt::kernel
