// Chooses the kernels for this CPU.

#include "cgo/kernels/table.h"

#include <array>

#include "cgo/kernels/host.h"

namespace ndt::kernel {

const Kernels* kernels_for(Numbers numbers) {
  static const auto chosen = [] {
    std::array<const Kernels*, static_cast<int>(Numbers::kInt8) + 1> best{};
    // Going by libtorch's choice lets ATEN_CPU_CAPABILITY hold our kernels back too.
    for (const Variant& variant : variants(cpu_capability())) {
      const Kernels*& slot = best[static_cast<int>(variant.numbers)];
      if (variant.usable && !slot) slot = variant.kernels;
    }
    return best;
  }();
  return chosen[static_cast<int>(numbers)];
}

}  // namespace ndt::kernel
