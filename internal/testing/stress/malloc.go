// Package stress holds the evidence for the library's promises: random programs,
// injected failures, damaged files and a soak. All of it is in tests, but for
// this file, since a test cannot call C.
package stress

/*
#include <malloc.h>
static size_t in_use(void) {
#if __GLIBC_PREREQ(2, 33)
	struct mallinfo2 info = mallinfo2();
#else
	struct mallinfo info = mallinfo();
#endif
	return info.uordblks + info.hblkhd;
}
*/
import "C"

// MallocInUse returns the bytes that malloc and C++'s new have given out and not got back, on all threads.
func MallocInUse() int { return int(C.in_use()) }

// Leak allocates bytes with malloc, and never frees them.
func Leak(bytes int) { C.malloc(C.size_t(bytes)) }
