// Which kernels an x86 CPU can run. This file is compiled for the oldest such CPU.

#include "cgo/kernels/table.h"

namespace ndt::kernel {

extern const Kernels kAvx2, kAvx2Vnni, kAvx512, kAvx512Vnni;

std::vector<Variant> variants(std::string_view capability) {
  const bool allows_avx512 = capability.empty() || capability == "AVX512";
  const bool avx2 = (allows_avx512 || capability == "AVX2") && __builtin_cpu_supports("avx2") &&
                    __builtin_cpu_supports("fma") && __builtin_cpu_supports("f16c");
  const bool avx512 = allows_avx512 && avx2 && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return {
      {&kAvx512, Numbers::kFloat32, avx512},
      {&kAvx512, Numbers::kBFloat16, avx512 && __builtin_cpu_supports("avx512bf16")},
      {&kAvx512Vnni, Numbers::kInt8, avx512 && __builtin_cpu_supports("avx512vnni")},
      {&kAvx512, Numbers::kInt8, avx512},
      {&kAvx2, Numbers::kFloat32, avx2},
      {&kAvx2Vnni, Numbers::kInt8, avx2 && __builtin_cpu_supports("avxvnni")},
      {&kAvx2, Numbers::kInt8, avx2},
  };
}

}  // namespace ndt::kernel
