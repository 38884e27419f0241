// Running the tasks of a split.

#pragma once

#include "cgo/kernels/attention/split.h"
#include "cgo/kernels/threads.h"

namespace ndt::kernel {

// Calls body(thread, task, the task after it or null, scratch) for each task. A thread starts on
// its own, and then helps with others'. It has `floats` of scratch.
template <class Body>
void run_tasks(const AttentionSplit& split, int64_t floats, Body body) {
  const int64_t threads = split.threads(), step = round_up(floats, 32);
  int64_t most = 0;
  for (int64_t i = 0; i < threads; ++i) most = std::max(most, split.task_count(i));
  const Buffer<float> scratch(threads * step);
  on_threads(threads, threads * most, split.task_cycles(), [&](int64_t thread, Range some) {
    const int64_t owner = some.begin / most, count = split.task_count(owner);
    const Range own = {some.begin - owner * most, std::min(count, some.end - owner * most)};
    if (own.size() <= 0) return;
    AttentionTask next = split.task(owner, own.begin);
    for (int64_t i = own.begin; i < own.end; ++i) {
      const AttentionTask task = next;
      if (i + 1 < count) next = split.task(owner, i + 1);
      body(thread, task, i + 1 < count ? &next : nullptr, scratch.get() + thread * step);
    }
  });
}

}  // namespace ndt::kernel
