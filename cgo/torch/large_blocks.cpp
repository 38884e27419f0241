// The list of idle large blocks.

#include "cgo/torch/large_blocks.h"

#include <sys/mman.h>
#include <unistd.h>

#include <list>
#include <mutex>

#include "cgo/torch/memory.h"

namespace ndt {
namespace {

class IdleBlocks {
 public:
  // Takes the smallest that fits, unless a third of it would be wasted.
  std::span<char> take(size_t size) {
    const std::lock_guard guard(lock_);
    auto best = blocks_.end();
    size_t too_large = size + size / 2;
    for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
      if (block->size() < size || block->size() >= too_large) continue;
      best = block;
      too_large = block->size();
    }
    if (best == blocks_.end()) return {};
    const std::span<char> block = *best;
    blocks_.erase(best);
    bytes_ -= block.size();
    return block;
  }

  void add(std::span<char> block) {
    const std::lock_guard guard(lock_);
    blocks_.push_front(block);
    bytes_ += block.size();
  }

  // Unmaps the oldest. That is slow, so it is done outside the lock.
  void reduce_to(size_t bytes) {
    std::list<std::span<char>> oldest;
    for (const std::lock_guard guard(lock_); bytes_ > bytes;) {
      bytes_ -= blocks_.back().size();
      oldest.splice(oldest.end(), blocks_, std::prev(blocks_.end()));
    }
    for (const std::span<char> block : oldest) munmap(block.data(), block.size());
  }

 private:
  std::mutex lock_;
  std::list<std::span<char>> blocks_;  // The first is the most likely to be in a cache.
  size_t bytes_ = 0;
};
IdleBlocks& idle_blocks = *new IdleBlocks;  // Threads may outlive the static destructors.

}  // namespace

std::span<char> take_large_block(size_t size) {
  static const size_t page = sysconf(_SC_PAGESIZE);
  size = (size + page - 1) & -page;
  if (const std::span<char> block = idle_blocks.take(size); !block.empty()) return block;
  // Without huge pages, faulting it in can take longer than the operator that fills it.
  char* const pages = map_huge_pages(size, PROT_READ | PROT_WRITE);
  return {pages, pages ? size : 0};
}

void return_large_block(std::span<char> block) {
  constexpr size_t kMostIdleBytes = 64 << 20;
  if (block.size() > kMostIdleBytes / 2) {
    munmap(block.data(), block.size());
    return;
  }
  idle_blocks.add(block);
  idle_blocks.reduce_to(kMostIdleBytes);
}

void drop_idle_large_blocks() { idle_blocks.reduce_to(0); }

}  // namespace ndt
