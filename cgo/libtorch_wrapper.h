// The whole C ABI between Go and libtorch.
//
// Every native function is an "entry": it reads a request and writes a reply, both streams of
// 64-bit words. The streams hold no Go pointers, so passing one costs cgo no checks. Each entry is
// defined with NDT_ENTRY(name), under a comment that gives its request and reply, and Go asks for
// it by that name.

#ifndef NDTORCH_LIBTORCH_WRAPPER_H
#define NDTORCH_LIBTORCH_WRAPPER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef uint64_t ndt_word;

// A value starts with a header word, `tag | n << NDT_TAG_BITS`. A handle is one counted reference
// to a native object: a request borrows it, and a reply hands it over.
enum { NDT_TAG_BITS = 8 };
enum ndt_tag {
  NDT_NONE,
  NDT_DEFAULT,  // requests only: the schema's default for this argument
  NDT_BOOL,     // n is 0 or 1
  NDT_INT,      // then the value, which is unsigned if n is 1
  NDT_DOUBLE,   // then its bits
  NDT_COMPLEX,  // then the bits of both parts
  NDT_STRING,   // then n bytes, padded to whole words
  NDT_DEVICE,   // the CPU
  NDT_TENSOR,   // then a handle; in a reply also the dtype, the address of the elements (0 unless
                // they are contiguous) and n sizes
  NDT_OBJECT,   // then a handle to anything else: an operator, a model, packed weights
  NDT_LIST,     // then n values
  NDT_TUPLE,    // then n values
  NDT_RECORD,   // a named tuple: then n pairs of a string and a value
  NDT_DICT,     // then n pairs of values
};

// A reply starts with `status | length << NDT_TAG_BITS`, where the length counts that word too.
// A failure's reply is one string.
enum ndt_status {
  NDT_OK,
  NDT_FAILED,
  NDT_OUT_OF_MEMORY,
  NDT_TOO_LARGE,  // an inline call outgrew NDT_INLINE_BYTES; repeat it through the gate
  NDT_CANCELLED,
};

// The request of the "call" entry starts with these bare words, and goes on with the arguments.
enum ndt_call_word {
  NDT_CALL_TARGET,   // a handle to something callable
  NDT_CALL_THREADS,  // how many threads it may use; 0 for an inline call
  NDT_CALL_CANCEL,   // Go stores non-zero here, atomically, while the call runs
  NDT_CALL_WORDS,
};
enum { NDT_INLINE_BYTES = 256 << 10 };

typedef struct ndt_api {
  // Identifies the sources. It stays the first member, so that any version can read it.
  const char* source_hash;
  // Returns the entry of that name, or 0.
  uintptr_t (*find)(const char* name);
  // Runs an entry. Returns NULL if the reply is in `reply`, else a longer one to free().
  // `capacity` is at least 2.
  ndt_word* (*run)(uintptr_t entry, const ndt_word* request, size_t length, ndt_word* reply,
                   size_t capacity);
  // Drops one reference to each handle.
  void (*release)(const ndt_word* handles, size_t count);
} ndt_api;

// The library's only exported symbol.
__attribute__((visibility("default"))) const ndt_api* ndt_get_api(void);

#ifdef __cplusplus
}
#endif

#endif  // NDTORCH_LIBTORCH_WRAPPER_H
