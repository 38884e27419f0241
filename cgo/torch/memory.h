// The allocator of all native memory.

#pragma once

#include <cstddef>
#include <cstdint>

namespace c10 {
struct StorageImpl;
}

namespace ndt {

inline constexpr int64_t kHugePage = 2 << 20;

// The sanitizer guards the heap's blocks alone, so under it there are no others.
#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// Maps a whole number of pages, as huge ones where the system allows. It returns null if it cannot.
char* map_huge_pages(size_t size, int protection);

// Replaces libtorch's CPU allocator with one that counts bytes. A limit of 0 is none.
void start_allocator(int64_t limit);
int64_t memory_limit();

// While `on`, a large allocation by the calling thread throws a Fault of NDT_TOO_LARGE.
void limit_to_inline(bool on);

// Allocates a kernel's own memory, which may be in the workspace whatever its operator gives.
void* allocate_scratch(size_t size);

// Allocates packed weights. They share huge pages, which are quicker both to map and to read
// through.
void* allocate_weights(size_t size);

// If a call's result is in its workspace, this moves it out, and has later calls allocate it apart.
void move_to_heap(c10::StorageImpl& storage);

// Counts memory, unless that would pass the limit. It frees spares if that makes the room.
bool count_bytes(int64_t bytes);
void uncount_bytes(int64_t bytes);

// Spares are tensors that Go has offered to any allocation that needs their room.
int64_t spare_bytes();
bool drop_oldest_spare();

}  // namespace ndt
