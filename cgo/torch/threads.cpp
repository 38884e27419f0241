// Thread counts and the other settings that libtorch keeps for each OS thread.

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>
#include <dlfcn.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>

#include <algorithm>
#include <mutex>

#include "cgo/torch/runtime.h"
#include "cgo/torch/wire.h"

namespace ndt {
namespace {

// Looked up, not linked: builds of libtorch differ in their OpenMP library, and some have no MKL.
void (*set_openmp_threads)(int);
int (*set_mkl_threads)(int);

template <class Function>
Function* look_up(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// OpenBLAS's OpenMP build follows each thread's count, but keeps any count above 1 in a global, and
// frees its threads' buffers when that changes. So the gate gives all such calls at once the same
// count, and the first of them makes the change while the others wait.
struct OpenBlas {
  void (*set_threads)(int);  // null with any other library
  int most_threads;          // OpenMP's default when it was loaded
  std::mutex lock;
  int threads;

  void find() {
    constexpr int kOpenMp = 2;
    const auto threading = look_up<int()>("openblas_get_parallel");
    const auto openmp_threads = look_up<int()>("omp_get_max_threads");
    if (!threading || !openmp_threads || threading() != kOpenMp) return;
    set_threads = look_up<void(int)>("goto_set_num_threads");
    most_threads = openmp_threads();
  }

  void use(int count) {
    if (!set_threads || count == 1) return;
    count = std::min(count, most_threads);
    const std::lock_guard guard(lock);
    if (threads != count) set_threads(threads = count);
  }
} openblas;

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

bool start_threads(int intra_op, int inter_op) {
  openblas.find();
  at::set_num_threads(intra_op);
  at::set_num_interop_threads(inter_op);
  set_openmp_threads = look_up<void(int)>("omp_set_num_threads");
  set_mkl_threads = look_up<int(int)>("MKL_Set_Num_Threads_Local");
  TORCH_CHECK(set_openmp_threads, "this libtorch was built without OpenMP");
  return openblas.set_threads != nullptr;
}

void use_threads(int count) {
  openblas.use(count);
  int& current = current_threads;
  if (current == count) return;
  if (current == 0) adopt_thread();
  set_openmp_threads(count);
  if (set_mkl_threads) set_mkl_threads(count);
  current = count;
}

}  // namespace ndt
