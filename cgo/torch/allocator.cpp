// The CPU allocator: it counts native bytes and enforces the memory limit.

#include <c10/core/CPUAllocator.h>
#include <c10/core/StorageImpl.h>
#include <c10/core/alignment.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "cgo/torch/large_blocks.h"
#include "cgo/torch/memory.h"
#include "cgo/torch/wire.h"
#include "cgo/torch/workspace.h"

namespace ndt {
namespace {

constexpr size_t kAddressSpace = size_t{1} << 48;

int64_t byte_limit;
std::atomic<int64_t> live_bytes, peak_bytes, total_bytes;
std::atomic<int64_t> failure_countdown;
thread_local bool inline_call;

void free_block(void* data) {
  if (!data) return;
  BlockHeader& header = header_of(data);
  if (header.workspace) return header.workspace->free(header);
  uncount_bytes(header.size);
  if (header.mapped == 0) return std::free(header.base);
  const std::span pages(static_cast<char*>(header.base), header.mapped);
  if (header.is_large_block) return return_large_block(pages);
  munmap(pages.data(), pages.size());
}

[[noreturn]] void refuse(size_t size, const std::string& reason) {
  throw Fault(NDT_OUT_OF_MEMORY, c10::str(size, " bytes asked for, ", reason));
}

bool count_within_limit(int64_t bytes) {
  int64_t before = live_bytes.load(std::memory_order_relaxed);
  do {
    if (byte_limit > 0 && before + bytes > byte_limit) return false;
  } while (!live_bytes.compare_exchange_weak(before, before + bytes, std::memory_order_relaxed));
  total_bytes.fetch_add(bytes, std::memory_order_relaxed);
  const int64_t used = before + bytes - idle_workspace_bytes();
  int64_t peak = peak_bytes.load(std::memory_order_relaxed);
  while (peak < used && !peak_bytes.compare_exchange_weak(peak, used)) {
  }
  return true;
}

void count_or_refuse(size_t size) {
  if (count_bytes(size)) return;
  drop_idle_workspaces();
  if (count_bytes(size)) return;
  refuse(size, c10::str("with ", live_bytes.load(), " in use and a limit of ", byte_limit));
}

// Puts a counted block in whole pages, which are empty if the system gave none.
void* place_in(std::span<char> pages, size_t size, bool is_large_block) {
  if (pages.empty()) {
    uncount_bytes(size);
    refuse(size, "which the system cannot give");
  }
  void* data = pages.data() + c10::gAlignment;
  new (&header_of(data)) BlockHeader{.base = pages.data(),
                                     .mapped = static_cast<int64_t>(pages.size()),
                                     .size = static_cast<int64_t>(size),
                                     .is_large_block = is_large_block};
  return data;
}

void* allocate_on_heap(size_t size) {
  if (!kSanitized && size >= kHugePage && size < kAddressSpace) {
    count_or_refuse(size);
    return place_in(take_large_block(c10::gAlignment + size), size, /*is_large_block=*/true);
  }
  // Aligning by hand keeps malloc's per-thread cache in use, which posix_memalign bypasses.
  std::unique_ptr<void, void (*)(void*)> base(
      size < kAddressSpace ? std::malloc(size + sizeof(BlockHeader) + c10::gAlignment) : nullptr,
      std::free);
  if (!base) refuse(size, "which the system cannot give");
  count_or_refuse(size);
  const uintptr_t first = reinterpret_cast<uintptr_t>(base.get()) + sizeof(BlockHeader);
  void* data = reinterpret_cast<void*>((first + c10::gAlignment - 1) & -c10::gAlignment);
  new (&header_of(data)) BlockHeader{.base = base.release(), .size = static_cast<int64_t>(size)};
  return data;
}

// Hands out the pages of a large mapping in order. Each block is unmapped on its own.
class Pages {
 public:
  std::span<char> take(size_t size) {
    const std::lock_guard guard(lock_);
    if (size > left_) {
      unmap_rest();
      left_ = (std::max(size, kStep) + kHugePage - 1) & -kHugePage;
      if (!(next_ = map_huge_pages(left_, PROT_READ | PROT_WRITE))) left_ = 0;
      if (!next_) return {};
    }
    left_ -= size;
    return {std::exchange(next_, next_ + size), size};
  }

  void trim() {
    const std::lock_guard guard(lock_);
    unmap_rest();
  }

 private:
  static constexpr size_t kStep = 128 << 20;
  void unmap_rest() {
    if (left_ > 0) munmap(next_, std::exchange(left_, 0));
  }

  std::mutex lock_;
  char* next_ = nullptr;
  size_t left_ = 0;
} weight_pages;

void admit(size_t size) {
  if (size > NDT_INLINE_BYTES && inline_call) throw Fault(NDT_TOO_LARGE);
  if (failure_countdown.load(std::memory_order_relaxed) > 0 && --failure_countdown == 0) {
    refuse(size, "and a failure was injected");
  }
}

void* allocate_block(size_t size, bool is_scratch) {
  admit(size);
  void* data = size < kAddressSpace ? Lease::allocate(size, is_scratch) : nullptr;
  return data ? data : allocate_on_heap(size);
}

struct CountingAllocator final : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* data = size == 0 ? nullptr : allocate_block(size, /*is_scratch=*/false);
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

void* allocate_scratch(size_t size) { return allocate_block(size, /*is_scratch=*/true); }

void* allocate_weights(size_t size) {
  admit(size);
  static const size_t page = sysconf(_SC_PAGESIZE);
  // Rounding a small block up to pages would waste too much.
  if (kSanitized || size < 8 * page || size >= kAddressSpace) return allocate_on_heap(size);
  count_or_refuse(size);
  const size_t mapped = (c10::gAlignment + size + page - 1) & -page;
  return place_in(weight_pages.take(mapped), size, /*is_large_block=*/false);
}

char* map_huge_pages(size_t size, int protection) {
  void* mapped = mmap(nullptr, size + kHugePage, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* const first = static_cast<char*>(mapped);
  const size_t skipped = -reinterpret_cast<uintptr_t>(first) & (kHugePage - 1);
  if (skipped > 0) munmap(first, skipped);
  munmap(first + skipped + size, kHugePage - skipped);
  madvise(first + skipped, size, MADV_HUGEPAGE);
  return first + skipped;
}

int64_t memory_limit() { return byte_limit; }

bool count_bytes(int64_t bytes) {
  while (!count_within_limit(bytes)) {
    // What cannot fit even without the spares does not cost their owners anything.
    const bool hopeless = live_bytes.load() - spare_bytes() + bytes > byte_limit;
    if (hopeless || !drop_oldest_spare()) return count_within_limit(bytes);
  }
  return true;
}

void uncount_bytes(int64_t bytes) { live_bytes.fetch_sub(bytes, std::memory_order_relaxed); }

void move_to_heap(c10::StorageImpl& storage) {
  void* data = storage.mutable_data();
  if (!data || storage.data_ptr().get_deleter() != &free_block || !header_of(data).workspace)
    return;
  c10::DataPtr copy = c10::GetCPUAllocator()->allocate(storage.nbytes());
  std::copy_n(static_cast<const char*>(data), storage.nbytes(), static_cast<char*>(copy.get()));
  if (Site* site = header_of(data).site) site->outlives_call = true;
  storage.set_data_ptr_noswap(std::move(copy));
}

// -> bytes in use, their peak, bytes ever allocated, bytes in idle workspaces, in spares
NDT_ENTRY(memory_in_use) {
  const int64_t idle = idle_workspace_bytes(), used = std::max<int64_t>(0, live_bytes - idle);
  out.integer(used);
  out.integer(std::max(used, peak_bytes.load()));
  out.integer(total_bytes);
  out.integer(idle);
  out.integer(spare_bytes());
}

// ->
NDT_ENTRY(memory_trim) {
  while (drop_oldest_spare()) {
  }
  drop_idle_workspaces();
  drop_idle_large_blocks();
  weight_pages.trim();
  malloc_trim(0);
}

// n -> what was left of the previous n. The nth allocation from now fails; 0 for none.
NDT_ENTRY(memory_fail_after) { out.integer(failure_countdown.exchange(in.integer())); }

}  // namespace ndt
