# Builds cgo/ into libndtorch.so. `ndtorch setup` runs this; by hand:
#   cmake -S . -B build -DLIBTORCH=<prefix> && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(ndtorch LANGUAGES CXX)

set(LIBTORCH "" CACHE PATH "An official libtorch archive, a conda prefix or Python's torch folder")
set(IMAGE_LIBRARIES "" CACHE PATH "A prefix with libjpeg-turbo, libwebp and libtiff; else the system's")
set(SOUND_LIBRARIES "" CACHE PATH "A prefix with libsndfile, libmpg123 and libsoxr; else the system's")
set(NDTORCH_SOURCE_HASH "unknown" CACHE STRING "Identifies these sources to the Go side")
option(NDTORCH_ADDONS_ONLY "Build only the libraries that decode images and sound" OFF)
option(NDTORCH_WERROR "Treat warnings as errors" OFF)

# TorchConfig.cmake is avoided: it demands a CUDA toolkit wherever libtorch was built with one.
find_path(TORCH_INCLUDE ATen/ATen.h PATHS "${LIBTORCH}/include" NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_CPU torch_cpu PATHS "${LIBTORCH}/lib" NO_DEFAULT_PATH REQUIRED)
find_library(TORCH_C10 c10 PATHS "${LIBTORCH}/lib" NO_DEFAULT_PATH REQUIRED)

include(cgo/addon.cmake)
add_subdirectory(cgo/images)
add_subdirectory(cgo/sound)
if(NDTORCH_ADDONS_ONLY)
  return()
endif()
add_subdirectory(cgo/kernels)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" cgo/*.cpp)
list(FILTER sources EXCLUDE REGEX "^cgo/(images|kernels|sound)/")
list(REMOVE_ITEM sources cgo/libtorch_wrapper.cpp)

# Most of a file's time goes on libtorch's headers, so the files of a folder are compiled as one.
# CMake's own unity build would name them by absolute paths, which defeats a compiler cache.
foreach(source ${sources})
  string(REGEX REPLACE "^cgo/([a-z]+)/.*" "\\1" folder ${source})
  string(APPEND includes_of_${folder} "#include \"${source}\"\n")
  list(APPEND folders ${folder})
endforeach()
list(REMOVE_DUPLICATES folders)
foreach(folder ${folders})
  file(CONFIGURE OUTPUT ${folder}.cpp CONTENT "${includes_of_${folder}}")
  list(APPEND units "${PROJECT_BINARY_DIR}/${folder}.cpp")
endforeach()

add_library(ndtorch SHARED ${units} cgo/libtorch_wrapper.cpp)
set_target_properties(ndtorch PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$ORIGIN;${LIBTORCH}/lib")
set_source_files_properties(cgo/libtorch_wrapper.cpp PROPERTIES
  COMPILE_DEFINITIONS NDTORCH_SOURCE_HASH="${NDTORCH_SOURCE_HASH}")
target_include_directories(ndtorch SYSTEM PRIVATE
  "${TORCH_INCLUDE}" "${TORCH_INCLUDE}/torch/csrc/api/include")
target_link_libraries(ndtorch PRIVATE kernels "${TORCH_CPU}" "${TORCH_C10}" ${CMAKE_DL_LIBS})
install(TARGETS ndtorch LIBRARY DESTINATION lib)
