// Spares: tensors that their owner would like to keep, and that any allocation may free.

#include <ATen/core/Tensor.h>

#include <atomic>
#include <map>
#include <mutex>

#include "cgo/torch/memory.h"
#include "cgo/torch/values.h"

namespace ndt {
namespace {

struct Spares {
  // A tensor is freed under the lock, so whoever finds it gone also finds its room.
  std::mutex lock;
  std::map<int64_t, at::Tensor> by_ticket;
  int64_t last_ticket = 0;
  std::atomic<int64_t> bytes = 0;
};
Spares& spares = *new Spares;  // Threads may outlive the static destructors.

}  // namespace

int64_t spare_bytes() { return spares.bytes.load(std::memory_order_relaxed); }

bool drop_oldest_spare() {
  const std::lock_guard guard(spares.lock);
  if (spares.by_ticket.empty()) return false;
  const auto size = static_cast<int64_t>(spares.by_ticket.begin()->second.nbytes());
  spares.by_ticket.erase(spares.by_ticket.begin());
  spares.bytes -= size;
  return true;
}

// tensor -> its ticket. The caller then releases its own handle.
NDT_ENTRY(spare_offer) {
  const at::Tensor tensor = read_tensor(in);
  const std::lock_guard guard(spares.lock);
  spares.by_ticket.emplace(++spares.last_ticket, tensor);
  spares.bytes += static_cast<int64_t>(tensor.nbytes());
  out.integer(spares.last_ticket);
}

// ticket -> whether its tensor is still there
NDT_ENTRY(spare_kept) {
  const std::lock_guard guard(spares.lock);
  out.boolean(spares.by_ticket.contains(in.integer()));
}

// ticket -> its tensor, which is then no longer spare, or nothing if it was freed
NDT_ENTRY(spare_claim) {
  const std::lock_guard guard(spares.lock);
  auto found = spares.by_ticket.extract(in.integer());
  if (!found) return;
  spares.bytes -= static_cast<int64_t>(found.mapped().nbytes());
  write_plain_tensor(out, std::move(found.mapped()));
}

}  // namespace ndt
