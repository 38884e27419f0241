// The entry table, start-up and the exception barrier.

#include "cgo/libtorch_wrapper.h"

#include <dlfcn.h>
#include <torch/version.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <map>
#include <random>

#include "cgo/torch/memory.h"
#include "cgo/torch/runtime.h"
#include "cgo/torch/wire.h"

namespace ndt {
namespace {

std::atomic<bool> started;

std::map<std::string_view, Entry>& entries() {
  static std::map<std::string_view, Entry> table;
  return table;
}

uintptr_t find_entry(const char* name) noexcept {
  const auto found = entries().find(name);
  return found == entries().end() ? 0 : reinterpret_cast<uintptr_t>(found->second);
}

// TorchScript's interpreter replaces any exception by one of its own, and keeps only the text. So
// a Fault's text is its status and detail between two seals. The seal is drawn at random in each
// process, which keeps a model's own messages from passing for a Fault.
const std::string kSeal = [] {
  std::random_device random;
  return c10::str('<', std::hex, random(), random(), random(), '>');
}();

ndt_word* fail(ndt_status status, std::string_view message, ndt_word* reply,
               size_t capacity) noexcept {
  if (const size_t seal = message.find(kSeal); seal != message.npos) {
    message.remove_prefix(seal + kSeal.size());
    status = static_cast<ndt_status>(message[0] - '0');
    message = message.substr(1, message.find(kSeal) - 1);
  }
  Writer out(reply, capacity);
  try {
    out.string(message);
  } catch (const std::bad_alloc&) {
    Writer brief(reply, capacity);
    brief.header(NDT_STRING);
    return brief.finish(NDT_OUT_OF_MEMORY);
  }
  return out.finish(status);
}

ndt_word* run_entry(uintptr_t entry, const ndt_word* request, size_t length, ndt_word* reply,
                    size_t capacity) noexcept {
  try {
    if (started.load(std::memory_order_relaxed)) use_threads(1);
    Reader in(request, length);
    Writer out(reply, capacity);
    reinterpret_cast<Entry>(entry)(in, out);
    return out.finish(NDT_OK);
  } catch (const c10::Error& error) {
    return fail(NDT_FAILED, error.what_without_backtrace(), reply, capacity);
  } catch (const std::bad_alloc&) {
    return fail(NDT_OUT_OF_MEMORY, "", reply, capacity);
  } catch (const std::exception& error) {
    return fail(NDT_FAILED, error.what(), reply, capacity);
  } catch (...) {
    return fail(NDT_FAILED, "an unknown C++ exception", reply, capacity);
  }
}

void release_handles(const ndt_word* handles, size_t count) noexcept {
  for (size_t i = 0; i < count; ++i) {
    c10::raw::intrusive_ptr::decref(reinterpret_cast<c10::intrusive_ptr_target*>(handles[i]));
  }
}

}  // namespace

bool add_entry(const char* name, Entry entry) { return entries().emplace(name, entry).second; }

Fault::Fault(ndt_status status, const std::string& detail)
    : std::runtime_error(kSeal + std::to_string(status) + detail + kSeal) {}

Writer::~Writer() {
  if (spilled_) std::free(words_);
}

void Writer::grow(size_t length) {
  auto* larger = static_cast<ndt_word*>(std::malloc(2 * length * sizeof(ndt_word)));
  if (!larger) throw std::bad_alloc();
  std::copy_n(words_, length_, larger);
  if (spilled_) std::free(words_);
  words_ = larger;
  capacity_ = 2 * length;
  spilled_ = true;
}

void Writer::string(std::string_view text) {
  header(NDT_STRING, text.size());
  text.copy(reinterpret_cast<char*>(reserve((text.size() + 7) / 8)), text.size());
}

ndt_word* Writer::finish(ndt_status status) noexcept {
  words_[0] = status | length_ << NDT_TAG_BITS;
  for (auto& handle : handles_) handle.release();
  return std::exchange(spilled_, false) ? words_ : nullptr;
}

// A failure is ignored here: opening a library that needs libtorch.so then fails, and names it.
void open_umbrella_library() { dlopen("libtorch.so", RTLD_LAZY | RTLD_GLOBAL); }

// intra-op threads, inter-op threads, memory limit -> libtorch's version, start_threads' result
NDT_ENTRY(start) {
  const auto intra_op = static_cast<int>(in.integer());
  const auto inter_op = static_cast<int>(in.integer());
  const bool one_width = start_threads(intra_op, inter_op);
  start_allocator(in.integer());
  started = true;
  out.string(TORCH_VERSION);
  out.boolean(one_width);
}

// path ->
NDT_ENTRY(load_library) {
  open_umbrella_library();
  TORCH_CHECK(dlopen(in.string().c_str(), RTLD_NOW | RTLD_LOCAL), dlerror());
}

}  // namespace ndt

const ndt_api* ndt_get_api(void) {
  static const ndt_api api = {NDTORCH_SOURCE_HASH, ndt::find_entry, ndt::run_entry,
                              ndt::release_handles};
  return &api;
}
