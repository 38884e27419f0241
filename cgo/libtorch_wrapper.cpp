#include <c10/core/Allocator.h>
extern "C" __attribute__((visibility("default"))) const char* ndt_source_hash() { return NDTORCH_SOURCE_HASH; }
