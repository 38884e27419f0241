// Checks that denormal numbers are taken for zero only while the work runs.

#include <cfenv>
#include <stdexcept>

#include "checks.h"
#include "tester.h"

namespace ndt::kernel {
namespace {

void expect_flushing(bool flushing) {
  const volatile float denormal = 0x1p-140F, normal = 0x1p-120F, half = 0.5F, tiny = 0x1p-30F;
  // The bits are compared, since a comparison of floats would take a denormal for zero too.
  const volatile float written = normal * 0x1p-20F;
  const float copy = written;
  uint32_t bits;
  std::memcpy(&bits, &copy, sizeof bits);
  expect("reads denormals as zero", 0, denormal * 0x1p100F == 0, flushing);
  expect("writes denormals as zero", 0, bits == 0, flushing);
  expect("rounds upward", 0, half + tiny > half, true);
}

}  // namespace

void check_without_denormals(const Kernels& k) {
  // The rest of the caller's mode must last too.
  std::fesetround(FE_UPWARD);
  describe("%ld calls, one inside the other", 2);
  expect_flushing(false);
  struct Call {
    const Kernels& k;
    bool ran;
  } call = {k, false};
  const auto outer = [](void* with) {
    expect_flushing(true);
    const auto inner = [](void* ran) { *static_cast<bool*>(ran) = true; };
    Call& call = *static_cast<Call*>(with);
    call.k.without_denormals(inner, &call.ran);
    expect_flushing(true);
  };
  k.without_denormals(outer, &call);
  expect("ran", 0, call.ran, true);
  expect_flushing(false);

  describe("%ld call that throws", 1);
  try {
    k.without_denormals([](void*) { throw std::runtime_error("failed"); }, nullptr);
    expect("threw", 0, false, true);
  } catch (const std::runtime_error&) {
    expect_flushing(false);
  }
  std::fesetround(FE_TONEAREST);
}

}  // namespace ndt::kernel
