//go:build linux && (amd64 || arm64)

package native

/*
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

static void* ndt_open_addon(const char* path, const char* symbol, char* why, size_t room) {
	// dlopen would bring a second C library into a static program, which its threads do not survive.
	if (getauxval(AT_BASE) == 0) {
		snprintf(why, room, "a statically linked program cannot load %s", path);
		return NULL;
	}
	void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	void* get = library ? dlsym(library, symbol) : NULL;
	if (!get) snprintf(why, room, "%s", dlerror());
	return get ? ((void* (*)(void))get)() : NULL;
}
*/
import "C"

import (
	"unsafe"

	"github.com/pkg/errors"
)

// dlopenAddon returns the table that the library's symbol gives, and its first member: the hash of the library's sources.
func dlopenAddon(path, symbol string) (table unsafe.Pointer, hash string, err error) {
	cPath, cSymbol := C.CString(path), C.CString(symbol)
	defer C.free(unsafe.Pointer(cPath))
	defer C.free(unsafe.Pointer(cSymbol))
	var why [1024]C.char
	table = C.ndt_open_addon(cPath, cSymbol, &why[0], C.size_t(len(why)))
	if table == nil {
		return nil, "", errors.New(C.GoString(&why[0]))
	}
	return table, C.GoString(*(**C.char)(table)), nil
}
