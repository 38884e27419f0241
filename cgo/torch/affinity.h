// Moving a thread to another CPU.

#pragma once

#include <sched.h>

#include <cstring>

namespace ndt {

// Moves this thread off the taken CPUs, if it may run on another, and leaves it as free as it was.
//
// Since 6.2, Linux remembers the mask that a thread asked for, and keeps the thread within it when
// its cpuset grows. So the thread asks for every CPU again, and for the ones that it had only if
// those were fewer than its cpuset's: then the user chose them, as with taskset.
inline void move_away_from(const cpu_set_t& taken) {
  cpu_set_t allowed, asked, granted;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  CPU_AND(&asked, &allowed, &taken);
  CPU_XOR(&asked, &allowed, &asked);
  if (sched_setaffinity(0, sizeof asked, &asked) != 0) return;

  std::memset(&asked, 0xff, sizeof asked);
  const bool is_as_before = sched_setaffinity(0, sizeof asked, &asked) == 0 &&
                            sched_getaffinity(0, sizeof granted, &granted) == 0 &&
                            CPU_COUNT(&granted) <= CPU_COUNT(&allowed);
  if (!is_as_before) sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace ndt
