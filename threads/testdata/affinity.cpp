// Runs move_away_from against a model of Linux 6.2, which needs neither root nor many CPUs.
// Its arguments are masks: the cpuset, what the user asked for, the taken CPUs and a later cpuset.
// It prints the CPUs that the thread was moved to, and those that it may use in the end.

#include <sched.h>

#include <cstdio>
#include <cstdlib>

static unsigned long cpuset, asked, moved_to;

static int model_get(int, size_t, cpu_set_t* mask) {
  CPU_ZERO(mask);
  mask->__bits[0] = cpuset & asked;
  return 0;
}

static int model_set(int, size_t, const cpu_set_t* mask) {
  if ((cpuset & mask->__bits[0]) == 0) return -1;
  asked = mask->__bits[0];
  if (moved_to == 0) moved_to = cpuset & asked;
  return 0;
}

#define sched_getaffinity model_get
#define sched_setaffinity model_set
#include "cgo/torch/affinity.h"

int main(int, char** arguments) {
  const auto mask = [&](int i) { return std::strtoul(arguments[i], nullptr, 2); };
  cpuset = mask(1);
  asked = mask(2);
  cpu_set_t taken;
  CPU_ZERO(&taken);
  taken.__bits[0] = mask(3);
  ndt::move_away_from(taken);
  std::printf("%lu %lu", moved_to, mask(4) & asked);
}
