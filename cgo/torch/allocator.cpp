// The CPU allocator: it counts native bytes and enforces the memory limit.

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdlib>

#include "cgo/torch/runtime.h"
#include "cgo/torch/wire.h"

namespace ndt {
namespace {

// Sits just before each block. Aligning by hand keeps malloc's per-thread cache in use, which
// posix_memalign bypasses.
struct BlockHeader {
  void* base;
  int64_t size;
};

int64_t byte_limit;
std::atomic<int64_t> live_bytes, peak_bytes, total_bytes;
std::atomic<int64_t> failure_countdown;
thread_local bool inline_call;

void free_block(void* data) {
  if (!data) return;
  const BlockHeader header = static_cast<BlockHeader*>(data)[-1];
  live_bytes.fetch_sub(header.size, std::memory_order_relaxed);
  std::free(header.base);
}

[[noreturn]] void refuse(size_t size, const std::string& reason) {
  throw Fault(NDT_OUT_OF_MEMORY, c10::str(size, " bytes asked for, ", reason));
}

// malloc maps a block this large afresh each time. Without huge pages, faulting it in can take
// longer than the operator that fills it.
void prefer_huge_pages(void* base, size_t size) {
  constexpr size_t kAlwaysMapped = 32 << 20, kHugePage = 2 << 20;
  if (size < kAlwaysMapped) return;
  const auto first = reinterpret_cast<uintptr_t>(base),
             aligned = (first + kHugePage - 1) & -kHugePage;
  madvise(reinterpret_cast<void*>(aligned), (first + size - aligned) & -kHugePage, MADV_HUGEPAGE);
}

void* allocate_block(size_t size) {
  if (size > NDT_INLINE_BYTES && inline_call) throw Fault(NDT_TOO_LARGE);
  if (failure_countdown.load(std::memory_order_relaxed) > 0 && --failure_countdown == 0) {
    refuse(size, "and a failure was injected");
  }
  constexpr size_t kAddressSpace = size_t{1} << 48;
  void* base =
      size < kAddressSpace ? std::malloc(size + sizeof(BlockHeader) + c10::gAlignment) : nullptr;
  if (!base) refuse(size, "which the system cannot give");
  prefer_huge_pages(base, size);

  const auto bytes = static_cast<int64_t>(size);
  int64_t before = live_bytes.load(std::memory_order_relaxed);
  do {
    if (byte_limit > 0 && before + bytes > byte_limit) {
      std::free(base);
      refuse(size, c10::str("with ", before, " in use and a limit of ", byte_limit));
    }
  } while (!live_bytes.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  total_bytes.fetch_add(bytes, std::memory_order_relaxed);
  int64_t peak = peak_bytes.load(std::memory_order_relaxed);
  while (peak < before + bytes && !peak_bytes.compare_exchange_weak(peak, before + bytes)) {
  }

  const uintptr_t first = reinterpret_cast<uintptr_t>(base) + sizeof(BlockHeader);
  auto* data = reinterpret_cast<BlockHeader*>((first + c10::gAlignment - 1) & -c10::gAlignment);
  data[-1] = {base, bytes};
  return data;
}

struct CountingAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* data = size == 0 ? nullptr : allocate_block(size);
    return {data, data, &free_block, c10::Device(c10::kCPU)};
  }
  // oneDNN allocates packed weights through the raw interface.
  c10::DeleterFnPtr raw_deleter() const override { return &free_block; }
  void copy_data(void* dest, const void* src, size_t count) const override {
    default_copy_data(dest, src, count);
  }
};

}  // namespace

void start_allocator(int64_t limit) {
  static CountingAllocator allocator;
  byte_limit = limit;
  c10::SetCPUAllocator(&allocator, /*priority=*/UINT8_MAX);
}

void limit_to_inline(bool on) { inline_call = on; }

// -> live bytes, peak bytes, bytes ever allocated
NDT_ENTRY(memory_in_use) {
  out.integer(live_bytes);
  out.integer(peak_bytes);
  out.integer(total_bytes);
}

// ->
NDT_ENTRY(memory_trim) { malloc_trim(0); }

// n -> what was left of the previous n. The nth allocation from now fails; 0 for none.
NDT_ENTRY(memory_fail_after) { out.integer(failure_countdown.exchange(in.integer())); }

}  // namespace ndt
