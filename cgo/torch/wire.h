// Reading requests, writing replies and defining entries. See libtorch_wrapper.h for the format.

#pragma once

#include <c10/util/SmallVector.h>
#include <c10/util/intrusive_ptr.h>

#include <bit>
#include <stdexcept>
#include <string_view>

#include "cgo/libtorch_wrapper.h"

namespace ndt {

// Whatever Go holds by an NDT_OBJECT handle.
struct Object : c10::intrusive_ptr_target {};

// A failure that Go must tell from the rest: one whose status is not NDT_FAILED.
struct Fault final : std::runtime_error {
  explicit Fault(ndt_status status, const std::string& detail = "");
};

class Reader {
 public:
  Reader(const ndt_word* words, size_t length) : at_(words), end_(words + length) {}

  bool done() const { return at_ == end_; }
  ndt_tag peek() const { return static_cast<ndt_tag>(*need(1) & ((1 << NDT_TAG_BITS) - 1)); }

  // Consumes bare words.
  const ndt_word* words(size_t count) {
    const ndt_word* first = need(count);
    at_ += count;
    return first;
  }
  // Consumes a header, and returns its n.
  size_t header(ndt_tag tag) {
    TORCH_CHECK(peek() == tag, "ndtorch: expected wire tag ", int{tag}, ", got ", int{peek()});
    return *words(1) >> NDT_TAG_BITS;
  }

  bool boolean() { return header(NDT_BOOL) != 0; }
  int64_t integer() { return static_cast<int64_t>(payload(NDT_INT)); }
  double real() { return std::bit_cast<double>(payload(NDT_DOUBLE)); }
  std::string string() {
    const size_t size = header(NDT_STRING);
    return {reinterpret_cast<const char*>(words((size + 7) / 8)), size};
  }
  c10::intrusive_ptr_target* handle(ndt_tag tag) {
    return reinterpret_cast<c10::intrusive_ptr_target*>(payload(tag));
  }
  template <class T>
  c10::intrusive_ptr<T> object() {
    auto* typed = dynamic_cast<T*>(handle(NDT_OBJECT));
    TORCH_CHECK(typed, "ndtorch: a handle of the wrong kind");
    return c10::intrusive_ptr<T>::reclaim_copy(typed);
  }

 private:
  const ndt_word* need(size_t count) const {
    TORCH_CHECK(count <= static_cast<size_t>(end_ - at_), "ndtorch: the request is too short");
    return at_;
  }
  ndt_word payload(ndt_tag tag) {
    header(tag);
    return *words(1);
  }

  const ndt_word* at_;
  const ndt_word* end_;
};

// Owns the handles that it writes until finish(), so a reply that fails halfway leaks nothing.
class Writer {
 public:
  Writer(ndt_word* words, size_t capacity) : words_(words), capacity_(capacity) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer();

  void word(ndt_word value) { *reserve(1) = value; }
  void header(ndt_tag tag, size_t n = 0) { word(tag | n << NDT_TAG_BITS); }

  void boolean(bool value) { header(NDT_BOOL, value); }
  void integer(int64_t value) {
    header(NDT_INT);
    word(static_cast<ndt_word>(value));
  }
  void real(double value) {
    header(NDT_DOUBLE);
    word(std::bit_cast<ndt_word>(value));
  }
  void string(std::string_view text);
  void handle(c10::intrusive_ptr<c10::intrusive_ptr_target> target) {
    word(reinterpret_cast<ndt_word>(target.get()));
    handles_.push_back(std::move(target));
  }
  void object(c10::intrusive_ptr<Object> target) {
    header(NDT_OBJECT);
    handle(std::move(target));
  }

  // Hands the reply and its handles to Go. Returns what ndt_api.run does.
  ndt_word* finish(ndt_status status) noexcept;

 private:
  ndt_word* reserve(size_t count) {
    if (length_ + count > capacity_) grow(length_ + count);
    length_ += count;
    return words_ + length_ - count;
  }
  void grow(size_t length);

  ndt_word* words_;
  size_t capacity_;
  size_t length_ = 1;
  bool spilled_ = false;
  c10::SmallVector<c10::intrusive_ptr<c10::intrusive_ptr_target>, 4> handles_;
};

using Entry = void (*)(Reader& in, Writer& out);
bool add_entry(const char* name, Entry entry);

// Defines an entry, whose body reads `in` and writes `out`. It may throw. It runs in inference
// mode and, unless it calls use_threads, on one thread.
#define NDT_ENTRY(name)                                                    \
  static void entry_##name(::ndt::Reader&, ::ndt::Writer&);                \
  static const bool added_##name = ::ndt::add_entry(#name, &entry_##name); \
  static void entry_##name([[maybe_unused]] ::ndt::Reader& in, [[maybe_unused]] ::ndt::Writer& out)

}  // namespace ndt
