# Builds cgo/ into libndtorch.so. `ndtorch setup` runs this; by hand:
#   cmake -S . -B build -DLIBTORCH=<prefix> && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(ndtorch LANGUAGES CXX)

set(LIBTORCH "" CACHE PATH "An official libtorch archive, a conda prefix or Python's torch folder")
set(NDTORCH_SOURCE_HASH "unknown" CACHE STRING "Identifies these sources to the Go side")
option(NDTORCH_WERROR "Treat warnings as errors" OFF)

# TorchConfig.cmake is avoided: it demands a CUDA toolkit wherever libtorch was built with one.
find_path(TORCH_INCLUDE ATen/ATen.h PATHS "${LIBTORCH}/include" NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_CPU torch_cpu PATHS "${LIBTORCH}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_C10 c10 PATHS "${LIBTORCH}/lib" NO_DEFAULT_PATH REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cgo/*.cpp)
add_library(ndtorch SHARED ${sources})
set_target_properties(ndtorch PROPERTIES
  CXX_STANDARD 20
  CXX_STANDARD_REQUIRED ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN;${LIBTORCH}/lib")
set_source_files_properties(cgo/libtorch_wrapper.cpp PROPERTIES
  COMPILE_DEFINITIONS NDTORCH_SOURCE_HASH="${NDTORCH_SOURCE_HASH}")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # Only these two files use the newer instructions; cgo/layers.cpp chooses one at run time.
  set_source_files_properties(cgo/kernel_avx2.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx2;-mfma;-ffp-contract=fast")
  set_source_files_properties(cgo/kernel_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512bw;-mavx512dq;-mavx512vl;-mavx512bf16;-mfma;-ffp-contract=fast")
endif()
target_include_directories(ndtorch SYSTEM PRIVATE
  "${TORCH_INCLUDE}" "${TORCH_INCLUDE}/torch/csrc/api/include")
target_compile_definitions(ndtorch PRIVATE NDEBUG)
target_compile_options(ndtorch PRIVATE -O2 -Wall -Wextra $<$<BOOL:${NDTORCH_WERROR}>:-Werror>)
target_link_libraries(ndtorch PRIVATE "${TORCH_CPU}" "${TORCH_C10}" ${CMAKE_DL_LIBS})
install(TARGETS ndtorch LIBRARY DESTINATION lib)
