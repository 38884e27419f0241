# libndtorch_images.so, if the image libraries are in the prefix IMAGE_LIBRARIES or on the system.
set(CMAKE_PREFIX_PATH "${IMAGE_LIBRARIES}")
find_package(JPEG QUIET)
find_package(TIFF 4.5 QUIET)
find_path(WEBP_INCLUDE webp/decode.h)
find_library(WEBP webp)
if(NOT (JPEG_FOUND AND TIFF_FOUND AND WEBP_INCLUDE AND WEBP))
  return()
endif()

add_library(ndtorch_images SHARED images.cpp)
target_compile_features(ndtorch_images PRIVATE cxx_std_20)
target_compile_definitions(ndtorch_images PRIVATE NDTORCH_SOURCE_HASH="${NDTORCH_SOURCE_HASH}")
target_compile_options(ndtorch_images PRIVATE -O2 -fvisibility=hidden -Wall -Wextra)
target_include_directories(ndtorch_images PRIVATE ../..)
target_include_directories(ndtorch_images SYSTEM PRIVATE "${WEBP_INCLUDE}")
target_link_libraries(ndtorch_images PRIVATE JPEG::JPEG TIFF::TIFF "${WEBP}")
# A process gets one libstdc++, and this library may be the first to ask. So it asks where libtorch
# would. The old kind of run path also serves the libraries' own libraries.
set(search "$ORIGIN;${LIBTORCH}/lib")
if(IMAGE_LIBRARIES)
  list(APPEND search "${IMAGE_LIBRARIES}/lib")
endif()
target_link_options(ndtorch_images PRIVATE LINKER:--disable-new-dtags LINKER:--allow-shlib-undefined)
set_target_properties(ndtorch_images PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}"
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "${search}")
install(TARGETS ndtorch_images LIBRARY DESTINATION lib)
