# The kernels are a library of their own, which is not given libtorch's headers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp attention/*.cpp weights/*.cpp)
add_library(kernels STATIC ${sources})
set_target_properties(kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)

# What links the kernels is compiled with these settings too.
target_compile_features(kernels PUBLIC cxx_std_20)
target_include_directories(kernels PUBLIC ../..)
target_compile_definitions(kernels PUBLIC NDEBUG)
target_compile_options(kernels PUBLIC -O2 -fopenmp-simd -fvisibility=hidden -fvisibility-inlines-hidden
  -Wall -Wextra $<$<BOOL:${NDTORCH_WERROR}>:-Werror>)

# Weights must be rounded alike on every CPU, also on one that could fuse a product and a sum.
file(GLOB formats CONFIGURE_DEPENDS weights/*.cpp)
set_source_files_properties(${formats} PROPERTIES COMPILE_OPTIONS "-ffp-contract=off")

if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  include(x86/sources.cmake)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  include(arm/sources.cmake)
else()
  message(FATAL_ERROR "ndtorch runs on x86-64 and 64-bit Arm, and this is ${CMAKE_SYSTEM_PROCESSOR}")
endif()
