// The threads of a call.

#pragma once

#include <c10/util/FunctionRef.h>

#include <cstdint>

namespace ndt {

// How many threads a loop that starts here may have.
int64_t available_threads();

// Calls body(i) for each i below count, which is at most available_threads(). If any throws, so
// does this.
void on_each_thread(int64_t count, c10::function_ref<void(int64_t)> body);

// Calls work() while the other threads spin, ready for its loops. That suits many short loops: each
// starts at once, and none waits for a thread that has no CPU just then. libtorch's own operators
// get one thread meanwhile.
void with_crew(c10::function_ref<void()> work);

// Says where an index of the next loop will start to read. In later calls, a crew's thread fetches
// that while it waits.
void note_reading(int64_t index, const void* first, int64_t bytes);

}  // namespace ndt
