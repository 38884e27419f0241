cmake_minimum_required(VERSION 3.18)
project(simulation LANGUAGES CXX)

# Each program links only the pure functions that cut work among threads.
set(kernels ../../../../../cgo/kernels)
set(CMAKE_CXX_STANDARD 20)
include_directories(${kernels}/../..)
add_executable(products products.cpp ${kernels}/split.cpp)
add_executable(convolutions convolutions.cpp ${kernels}/bands.cpp ${kernels}/split.cpp)
add_executable(attention attention.cpp ${kernels}/attention/split.cpp)
