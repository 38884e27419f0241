// Which kernels an Arm CPU can run.

#include <sys/auxv.h>

#include "cgo/kernels/table.h"

namespace ndt::kernel {

extern const Kernels kNeon, kNeonDot, kNeonI8mm;

// NEON is part of libtorch's lowest capability, so there is nothing for that to hold back.
std::vector<Variant> variants(std::string_view) {
  return {
      {&kNeon, Numbers::kFloat32, true},
      {&kNeonI8mm, Numbers::kInt8, (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0},
      {&kNeonDot, Numbers::kInt8, (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0},
      {&kNeon, Numbers::kInt8, true},
  };
}

}  // namespace ndt::kernel
