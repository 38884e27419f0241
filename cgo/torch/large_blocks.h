// Large blocks: whole pages, which wait for reuse in one list when they are freed.
//
// malloc would keep them for the thread that freed them. Goroutines move between threads, so each
// thread would come to hold as much as the whole program ever used.

#pragma once

#include <cstddef>
#include <span>

namespace ndt {

// Returns at least so many bytes, or none if the system has none to give.
std::span<char> take_large_block(size_t size);
void return_large_block(std::span<char> block);

void drop_idle_large_blocks();

}  // namespace ndt
