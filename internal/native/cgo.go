//go:build linux && (amd64 || arm64)

package native

/*
#cgo CFLAGS: -I${SRCDIR}/../../cgo
#cgo LDFLAGS: -ldl
#cgo noescape ndt_run
#cgo nocallback ndt_run
#cgo noescape ndt_release
#cgo nocallback ndt_release
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include "libtorch_wrapper.h"

static const ndt_api* api;

// Returns NULL, or a message to free. dlerror is per thread, so it is read in the same call.
// MKL's kernels look their symbols up in the global scope, hence RTLD_GLOBAL.
static char* ndt_open(const char* path) {
	void* library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
	void* get = library ? dlsym(library, "ndt_get_api") : NULL;
	if (!get) return strdup(dlerror());
	api = ((const ndt_api* (*)(void))get)();
	return NULL;
}
static const char* ndt_source_hash(void) { return api->source_hash; }
static uintptr_t ndt_find(const char* name) { return api->find(name); }
static ndt_word* ndt_run(uintptr_t entry, const ndt_word* request, size_t length, ndt_word* reply, size_t capacity) {
	return api->run(entry, request, length, reply, capacity);
}
static void ndt_release(const ndt_word* handles, size_t count) { api->release(handles, count); }
*/
import "C"

import (
	"slices"
	"unsafe"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/setup/home"
)

// ErrUnavailable says why this build cannot load libtorch, or is nil.
var ErrUnavailable = home.CheckPlatform()

// wire.go repeats the header's constants for builds without cgo. This compiles only while they agree.
var _ = [...]struct{}{
	tagBits ^ C.NDT_TAG_BITS | tagCount ^ (C.NDT_DICT + 1) | statusCancelled ^ C.NDT_CANCELLED | callWords ^ C.NDT_CALL_WORDS: {},
} == [1]struct{}{}

// dlopen opens the wrapper and returns the hash of the sources that it was built from.
func dlopen(path string) (string, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if message := C.ndt_open(name); message != nil {
		defer C.free(unsafe.Pointer(message))
		return "", errors.New(C.GoString(message))
	}
	return C.GoString(C.ndt_source_hash()), nil
}

func find(entry string) uintptr {
	name := C.CString(entry)
	defer C.free(unsafe.Pointer(name))
	return uintptr(C.ndt_find(name))
}

// run returns the reply with its status word, in buffer if it fits.
func run(entry uintptr, request, buffer []uint64) []uint64 {
	spill := C.ndt_run(C.uintptr_t(entry),
		(*C.ndt_word)(unsafe.SliceData(request)), C.size_t(len(request)),
		(*C.ndt_word)(unsafe.SliceData(buffer)), C.size_t(len(buffer)))
	if spill == nil {
		return buffer[:buffer[0]>>tagBits]
	}
	defer C.free(unsafe.Pointer(spill))
	return slices.Clone(unsafe.Slice((*uint64)(spill), *spill>>tagBits))
}

func release(handles []Handle) { C.ndt_release((*C.ndt_word)(&handles[0]), C.size_t(len(handles))) }
