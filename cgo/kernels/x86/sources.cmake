file(GLOB sources CONFIGURE_DEPENDS x86/*.cpp)
target_sources(kernels PRIVATE ${sources})

# Only these files use the newer instructions; variants.cpp checks that the CPU has them.
set_source_files_properties(x86/avx2.cpp PROPERTIES
  COMPILE_OPTIONS "-mavx2;-mfma;-mf16c;-ffp-contract=fast;-fno-math-errno")
set_source_files_properties(x86/avx512.cpp PROPERTIES
  COMPILE_OPTIONS "-mavx512bw;-mavx512dq;-mavx512vl;-mavx512bf16;-mfma;-ffp-contract=fast;-fno-math-errno")
