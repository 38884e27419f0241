// The C ABI between Go and the image libraries that Pillow uses.
//
// It is a library apart from the wrapper, so that reading an image loads no libtorch. Go has read
// the file's size and allocated the pixels, four bytes each. Many threads call these at once.

#ifndef NDTORCH_IMAGES_H
#define NDTORCH_IMAGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Why a function returned false or NULL.
typedef struct ndt_image_error {
  char text[256];
} ndt_image_error;

typedef struct ndt_tiff ndt_tiff;

// What tiff_read gives. The numbers are the values of TIFF's fields of those names.
typedef struct ndt_tiff_layout {
  uint32_t width, height;
  uint32_t block_width, block_height;  // of a strip or a tile
  uint16_t photometric, samples, bits, format;
  bool planar, premultiplied;
  uint8_t palette[256][4];
} ndt_tiff_layout;

typedef struct ndt_images {
  // Identifies the sources. It stays the first member, so that any version can read it.
  const char* source_hash;
  // Gives RGBA, or four channels as they are stored.
  bool (*jpeg)(const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width, uint32_t height,
               int channels, ndt_image_error* error);
  // Gives the RGBA of a still image.
  bool (*webp)(const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width, uint32_t height,
               ndt_image_error* error);
  // Opens a file's first image. The file must stay until tiff_close.
  ndt_tiff* (*tiff_open)(const uint8_t* file, size_t length, ndt_tiff_layout* layout,
                         ndt_image_error* error);
  // Decompresses one plane of the block whose corner is at (x, y).
  bool (*tiff_read)(ndt_tiff* tiff, uint32_t x, uint32_t y, uint16_t plane, uint8_t* block,
                    size_t length, ndt_image_error* error);
  void (*tiff_close)(ndt_tiff* tiff);  // takes NULL too
} ndt_images;

// The library's only exported symbol.
__attribute__((visibility("default"))) const ndt_images* ndt_get_images(void);

#ifdef __cplusplus
}
#endif

#endif  // NDTORCH_IMAGES_H
