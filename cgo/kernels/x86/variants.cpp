// Which kernels an x86 CPU can run. This file is compiled for the oldest such CPU.

#include "cgo/kernels/table.h"

namespace ndt::kernel {

extern const Kernels kAvx2, kAvx512, kAvx512Vnni;

std::vector<Variant> variants(std::string_view capability) {
  const bool allows_avx512 = capability.empty() || capability == "AVX512";
  const bool avx2 = (allows_avx512 || capability == "AVX2") && __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  const bool avx512 = allows_avx512 && avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return {
      {&kAvx512, Precision::kFloat32, avx512},
      {&kAvx512, Precision::kBFloat16, avx512 && __builtin_cpu_supports("avx512bf16")},
      {&kAvx512Vnni, Precision::kInt8, avx512 && __builtin_cpu_supports("avx512vnni")},
      {&kAvx512, Precision::kInt8, avx512},
      {&kAvx2, Precision::kFloat32, avx2},
      {&kAvx2, Precision::kInt8, avx2},
  };
}

}  // namespace ndt::kernel
