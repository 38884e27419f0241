// Workspaces, and the pool in which they wait between calls.

#include "cgo/torch/workspace.h"

#include <c10/core/alignment.h>
#include <sys/mman.h>

#include <mutex>
#include <utility>

#include "cgo/torch/large_blocks.h"
#include "cgo/torch/memory.h"

namespace ndt {
namespace {

// Addresses are reserved, so that a workspace can grow in place. What does not fit goes on the
// heap.
constexpr int64_t kReserved = int64_t{2} << 30, kSmallStep = 64 << 10;
constexpr int64_t kHeaderRoom = c10::gAlignment;
static_assert(sizeof(BlockHeader) <= kHeaderRoom);

thread_local Lease* current_lease;
std::atomic<int64_t> all_bytes, idle_bytes;

struct Pool {
  std::mutex lock;
  std::vector<Workspace*> idle;  // The last is the most likely to be in a cache.
};
Pool& pool = *new Pool;  // Threads may outlive the static destructors.

int64_t in_steps(int64_t size, int64_t step) { return (size + step - 1) & -step; }

}  // namespace

Workspace* Workspace::make() {
  char* base = map_huge_pages(kReserved, PROT_NONE);
  return base ? new Workspace(base) : nullptr;
}

BlockHeader& Workspace::header(const Block& block) const {
  return header_of(base_ + block.begin + kHeaderRoom);
}

void* Workspace::allocate(int64_t size, Site* site) {
  std::erase_if(blocks_,
                [&](const Block& b) { return header(b).freed.load(std::memory_order_acquire); });
  // Searching a longer list would cost more than malloc does.
  constexpr size_t kMostBlocks = 256;
  if (blocks_.size() == kMostBlocks) return nullptr;
  Block block = {0, kHeaderRoom + in_steps(size, c10::gAlignment)};
  auto next = blocks_.begin();
  for (; next != blocks_.end() && next->begin < block.end; ++next) {
    block = {next->end, next->end + block.end - block.begin};
  }
  if (block.end > size_ && !grow(block.end)) return nullptr;
  blocks_.insert(next, block);
  needed_ = std::max(needed_, block.end);
  holders_.fetch_add(1, std::memory_order_relaxed);
  return new (&header(block)) BlockHeader{.size = size, .workspace = this, .site = site} + 1;
}

// Gaps count too, so under a memory limit all the workspaces together take just a part of it.
bool Workspace::grow(int64_t size) {
  size = in_steps(size, size < kHugePage / 2 ? kSmallStep : kHugePage);
  const int64_t more = size - size_, limit = memory_limit();
  if (size > kReserved || (limit > 0 && all_bytes + more > limit / 8) || !count_bytes(more))
    return false;
  if (mprotect(base_ + size_, more, PROT_READ | PROT_WRITE) != 0) {
    uncount_bytes(more);
    return false;
  }
  drop_idle_large_blocks();  // Most are left from loading the model, and would add to the peak.
  all_bytes += more;
  size_ = size;
  return true;
}

// Whether no call has needed half of it for a while, as after one unusually large batch.
bool Workspace::is_oversized() {
  const int64_t needed = std::exchange(needed_, 0);
  if (size_ <= kHugePage) return false;
  const auto now = std::chrono::steady_clock::now();
  if (2 * needed >= size_) last_needed_ = now;
  return now - last_needed_ > std::chrono::seconds(10);
}

void Workspace::free(BlockHeader& header) {
  header.freed.store(true, std::memory_order_release);
  release();
}

void Workspace::release() {
  if (holders_.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  munmap(base_, kReserved);
  all_bytes -= size_;
  uncount_bytes(size_);
  delete this;
}

Lease::Lease() : outer_(std::exchange(current_lease, this)) {}

void* Lease::allocate(int64_t size, bool is_scratch) {
  Lease* const lease = current_lease;
  if (kSanitized || !lease || !lease->site) return nullptr;
  if (!is_scratch && lease->site->outlives_call.load(std::memory_order_relaxed)) return nullptr;
  Workspace*& workspace = lease->workspace_;
  if (!workspace) {
    const std::lock_guard guard(pool.lock);
    if (!pool.idle.empty()) {
      idle_bytes -= (workspace = pool.idle.back())->size_;
      pool.idle.pop_back();
    }
  }
  if (!workspace) workspace = Workspace::make();
  return workspace ? workspace->allocate(size, lease->site) : nullptr;
}

Lease::~Lease() {
  current_lease = outer_;
  if (!workspace_) return;
  if (workspace_->holders_.load(std::memory_order_acquire) > 1) {
    // Something has kept a block, as a custom operator's cache may. After an error, it is the
    // stack.
    for (const auto& block : workspace_->blocks_) {
      BlockHeader& header = workspace_->header(block);
      if (!header.freed && std::uncaught_exceptions() == 0) header.site->outlives_call = true;
      header.site = nullptr;
    }
    workspace_->release();
    return;
  }
  if (workspace_->is_oversized()) {
    workspace_->release();
    return;
  }
  workspace_->blocks_.clear();
  const std::lock_guard guard(pool.lock);
  pool.idle.push_back(workspace_);
  idle_bytes += workspace_->size_;
}

int64_t idle_workspace_bytes() { return idle_bytes.load(std::memory_order_relaxed); }

void drop_idle_workspaces() {
  const std::lock_guard guard(pool.lock);
  for (Workspace* workspace : std::exchange(pool.idle, {})) {
    const int64_t size = workspace->size_;
    workspace->release();
    idle_bytes -= size;
  }
}

}  // namespace ndt
