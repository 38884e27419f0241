file(GLOB sources CONFIGURE_DEPENDS arm/*.cpp)
target_sources(kernels PRIVATE ${sources})

# GCC's scheduling before it gives out registers would spill a tile's sums.
set_source_files_properties(arm/neon.cpp PROPERTIES
  COMPILE_OPTIONS "-ffp-contract=fast;-fno-math-errno;$<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>")
