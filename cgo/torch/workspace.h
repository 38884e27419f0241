// Workspaces: memory that one call after another uses for all but its results.
//
// A block takes the first gap that fits it. So each call of one shape lays its blocks out alike,
// and after the first, none asks the system for memory or touches a new page.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <vector>

namespace ndt {

// An operator of a plan, as a source of allocations.
struct Site {
  std::atomic<bool> outlives_call = false;  // Its tensors then go on the heap.
};

class Workspace;

// Sits just before each block, on the heap or in a workspace.
struct BlockHeader {
  void* base = nullptr;  // what malloc gave, or the first page
  int64_t mapped = 0;    // bytes, if it has whole pages
  int64_t size;
  bool is_large_block = false;
  Workspace* workspace = nullptr;
  Site* site = nullptr;
  std::atomic<bool> freed = false;
};

inline BlockHeader& header_of(void* data) { return static_cast<BlockHeader*>(data)[-1]; }

class Workspace {
 public:
  // Any thread may free a block, at any time. One that outlives its call keeps the workspace alive.
  void free(BlockHeader& header);

 private:
  friend class Lease;
  friend void drop_idle_workspaces();
  struct Block {
    int64_t begin, end;
  };

  explicit Workspace(char* base) : base_(base) {}
  static Workspace* make();
  void* allocate(int64_t size, Site* site);
  bool grow(int64_t size);
  bool is_oversized();
  void release();
  BlockHeader& header(const Block& block) const;

  char* const base_;
  int64_t size_ = 0, needed_ = 0;  // what is mapped, and how much of that this call has used
  std::chrono::steady_clock::time_point last_needed_ = std::chrono::steady_clock::now();
  std::vector<Block> blocks_;         // in order; some may have been freed since
  std::atomic<int64_t> holders_ = 1;  // its blocks, and its lease or the pool
};

// Gives the calling thread's allocations a workspace, while it lives.
class Lease {
 public:
  Lease();
  Lease(const Lease&) = delete;
  ~Lease();

  // Returns null where the heap must serve.
  static void* allocate(int64_t size, bool is_scratch);

  Site* site = nullptr;  // with none, the workspace is not used

 private:
  Lease* const outer_;
  Workspace* workspace_ = nullptr;
};

int64_t idle_workspace_bytes();
void drop_idle_workspaces();

}  // namespace ndt
