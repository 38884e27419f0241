cmake_minimum_required(VERSION 3.18)
project(tester LANGUAGES CXX)

add_subdirectory(../../../../cgo/kernels kernels)
add_executable(tester tester.cpp)
target_link_libraries(tester PRIVATE kernels)
# The references need no speed, and compile sooner this way.
set_source_files_properties(tester.cpp PROPERTIES COMPILE_OPTIONS -O0)
