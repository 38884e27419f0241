// Thread counts and the other settings that libtorch keeps for each OS thread.

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include "cgo/torch/runtime.h"
#include "cgo/torch/wire.h"

namespace ndt {
namespace {

// Looked up, not linked: builds of libtorch differ in their OpenMP library, and some have no MKL.
void (*set_openmp_threads)(int);
int (*set_mkl_threads)(int);

// What this thread was last given; 0 if it has never run an entry.
thread_local int current_threads;

void adopt_thread() {
  at::init_num_threads();
  // This runs libtorch's lazy initialisation now. Later, it would overwrite our thread count.
  at::get_num_threads();

  torch::jit::setGraphExecutorOptimize(false);  // See script_freeze.cpp.

  // We never train, so the thread stays in inference mode for good: the guard is not destroyed.
  alignas(c10::InferenceMode) char guard[sizeof(c10::InferenceMode)];
  new (guard) c10::InferenceMode();
}

}  // namespace

void start_threads(int intra_op, int inter_op) {
  at::set_num_threads(intra_op);
  at::set_num_interop_threads(inter_op);
  set_openmp_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"));
  set_mkl_threads =
      reinterpret_cast<int (*)(int)>(dlsym(RTLD_DEFAULT, "MKL_Set_Num_Threads_Local"));
  TORCH_CHECK(set_openmp_threads, "this libtorch was built without OpenMP");
}

void use_threads(int count) {
  int& current = current_threads;
  if (current == count) return;
  if (current == 0) adopt_thread();
  set_openmp_threads(count);
  if (set_mkl_threads) set_mkl_threads(count);
  current = count;
}

}  // namespace ndt
