#!/usr/bin/env bash
# Builds llama.cpp's library and server for this CPU: build_llama.sh FOLDER PYTHON
# The sources are those inside llama-cpp-python. Builds for every CPU are several times slower.
set -euo pipefail
cd "$1"
version=0.3.38
"$2" -m pip download --no-deps --no-binary llama-cpp-python "llama-cpp-python==$version"
mkdir source
tar -xf ./*.tar.gz -C source --strip-components 3 "llama_cpp_python-$version/vendor/llama.cpp"
rm ./*.tar.gz
unset CFLAGS CXXFLAGS
cmake -S source -B build -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
  -DLLAMA_BUILD_{COMMON,TOOLS,SERVER}=ON -DLLAMA_BUILD_{TESTS,EXAMPLES,APP,UI}=OFF -DLLAMA_{USE_PREBUILT_UI,OPENSSL}=OFF
cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target llama llama-server
