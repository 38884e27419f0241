// Calls libsoxr.

#include <soxr.h>

#include <mutex>

#include "cgo/sound/sound.h"

namespace {

const char* open_resampler(int from, int to, ndt_resampler** resampler) {
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  soxr_error_t why = nullptr;
  static std::mutex designing;  // libsoxr designs its filters with tables that are global.
  const std::lock_guard lock(designing);
  *resampler = soxr_create(from, to, 1, &why, nullptr, &quality, nullptr);
  return why;
}

const char* process(ndt_resampler* resampler, const float* in, size_t* taken, float* out,
                    size_t* given) {
  return soxr_process(resampler, in, *taken, taken, out, *given, given);
}

}  // namespace

const ndt_resamplers* ndt_get_resample(void) {
  static const ndt_resamplers table = {NDTORCH_SOURCE_HASH, open_resampler, process, soxr_delete};
  return &table;
}
