cmake_minimum_required(VERSION 3.18)
project(tester LANGUAGES CXX)

add_subdirectory(../../../../cgo/kernels kernels)
# Only the tables and attention are built, and not the other operators.
get_target_property(tables kernels SOURCES)
list(FILTER tables INCLUDE REGEX "cgo/kernels/(table\\.cpp|threads\\.cpp|[^/]+/[^/]+)$")
set_target_properties(kernels PROPERTIES SOURCES "${tables}")

file(GLOB sources *.cpp)
add_executable(tester ${sources})

# The references need no speed, and compile sooner this way. The option comes from a library so
# that it follows the kernels' own.
add_library(unoptimized INTERFACE)
target_compile_options(unoptimized INTERFACE -O0)
target_link_libraries(tester PRIVATE kernels unoptimized)

file(GLOB sources attention/*.cpp)
add_executable(attention_tester ${sources})
find_package(Threads REQUIRED)
target_link_libraries(attention_tester PRIVATE kernels unoptimized Threads::Threads)
