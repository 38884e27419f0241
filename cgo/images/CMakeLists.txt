# libndtorch_images.so, if the image libraries are in the prefix IMAGE_LIBRARIES or on the system.
set(CMAKE_PREFIX_PATH "${IMAGE_LIBRARIES}")
find_package(JPEG QUIET)
find_package(TIFF 4.5 QUIET)
find_path(WEBP_INCLUDE webp/decode.h)
find_library(WEBP webp)
if(JPEG_FOUND AND TIFF_FOUND AND WEBP_INCLUDE AND WEBP)
  add_addon(images INCLUDES "${WEBP_INCLUDE}" LIBRARIES JPEG::JPEG TIFF::TIFF "${WEBP}")
endif()
