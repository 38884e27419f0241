// Calls libjpeg-turbo, libwebp and libtiff.

#include "cgo/images/images.h"

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>

// It needs <cstdio> first.
#include <jpeglib.h>
// It needs jpeglib.h first.
#include <jerror.h>
#include <tiffio.h>
#include <webp/decode.h>

struct ndt_tiff {
  const uint8_t* file;
  uint64_t length, position = 0;
  TIFF* handle = nullptr;
  ndt_tiff_layout layout = {};
  bool as_rgba = false;        // libtiff converts the colours, and the image is one block
  ndt_image_error error = {};  // the first that libtiff reported
};

namespace {

bool fail(ndt_image_error* error, const char* why) {
  std::snprintf(error->text, sizeof error->text, "%s", why);
  return false;
}

struct JpegErrors : jpeg_error_mgr {
  std::jmp_buf escape;
  bool ended = false;
};

void escape(j_common_ptr jpeg) { std::longjmp(static_cast<JpegErrors*>(jpeg->err)->escape, 1); }

// At the end of a file libjpeg warns, and makes up an end marker. That is harmless unless it then
// warns again, as it does if pixels are missing.
void note_warning(j_common_ptr jpeg, int level) {
  auto& errors = *static_cast<JpegErrors*>(jpeg->err);
  if (level >= 0) return;
  if (errors.msg_code == JWRN_JPEG_EOF) {
    errors.ended = true;
  } else if (errors.ended) {
    escape(jpeg);
  }
}

bool decode_jpeg(const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width,
                 uint32_t height, int channels, ndt_image_error* error) {
  static_assert(sizeof error->text >= JMSG_LENGTH_MAX);
  jpeg_decompress_struct jpeg = {};
  JpegErrors errors;
  jpeg.err = jpeg_std_error(&errors);
  errors.error_exit = escape;
  errors.emit_message = note_warning;
  if (setjmp(errors.escape)) {
    errors.format_message(reinterpret_cast<j_common_ptr>(&jpeg), error->text);
    jpeg_destroy_decompress(&jpeg);
    return false;
  }
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, file, length);
  jpeg_read_header(&jpeg, TRUE);
  const bool fits =
      jpeg.image_width == width && jpeg.image_height == height && jpeg.num_components == channels;
  if (fits) {
    jpeg.out_color_space = channels == 4 ? JCS_CMYK : JCS_EXT_RGBA;
    jpeg_start_decompress(&jpeg);
    while (jpeg.output_scanline < height) {
      JSAMPROW row = pixels + size_t{4} * width * jpeg.output_scanline;
      jpeg_read_scanlines(&jpeg, &row, 1);
    }
  }
  jpeg_destroy_decompress(&jpeg);
  return fits || fail(error, "it gives more than one size");
}

bool decode_webp(const uint8_t* file, size_t length, uint8_t* pixels, uint32_t width,
                 uint32_t height, ndt_image_error* error) {
  return WebPDecodeRGBAInto(file, length, pixels, size_t{4} * width * height, 4 * width) ||
         fail(error, "libwebp cannot decode it");
}

ndt_tiff& source(thandle_t handle) { return *static_cast<ndt_tiff*>(handle); }

TIFF* open_in_memory(ndt_tiff* tiff) {
  const auto read = [](thandle_t handle, void* to, tmsize_t wanted) -> tmsize_t {
    ndt_tiff& t = source(handle);
    const uint64_t at = std::min(t.position, t.length),
                   count = std::min<uint64_t>(wanted, t.length - at);
    std::memcpy(to, t.file + at, count);
    t.position += count;
    return count;
  };
  const auto seek = [](thandle_t handle, toff_t offset, int from) -> toff_t {
    ndt_tiff& t = source(handle);
    return t.position = offset + (from == SEEK_CUR ? t.position : from == SEEK_END ? t.length : 0);
  };
  const auto map = [](thandle_t handle, void** base, toff_t* size) {
    *base = const_cast<uint8_t*>(source(handle).file);
    *size = source(handle).length;
    return 1;
  };
  const auto keep = [](TIFF*, void* handle, const char*, const char* format, va_list arguments) {
    auto& text = source(handle).error.text;
    if (!text[0]) std::vsnprintf(text, sizeof text, format, arguments);
    return 1;
  };
  TIFFOpenOptions* options = TIFFOpenOptionsAlloc();
  if (!options) return nullptr;
  TIFFOpenOptionsSetErrorHandlerExtR(options, keep, tiff);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options, [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  // Go has limited the pixels. This limits what a damaged field can make libtiff ask for.
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, tmsize_t{1} << 31);
  TIFF* handle = TIFFClientOpenExt(
      "image", "r", tiff, read, [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; }, seek,
      [](thandle_t) { return 0; }, [](thandle_t handle) -> toff_t { return source(handle).length; },
      map, [](thandle_t, void*, toff_t) {}, options);
  TIFFOpenOptionsFree(options);
  return handle;
}

void describe(ndt_tiff& tiff) {
  ndt_tiff_layout& l = tiff.layout;
  const auto get = [&](uint32_t tag, auto*... values) {
    return TIFFGetFieldDefaulted(tiff.handle, tag, values...);
  };
  uint16_t planar = 0, compression = 0, extra = 0, *kinds, *red, *green, *blue;
  get(TIFFTAG_IMAGEWIDTH, &l.width);
  get(TIFFTAG_IMAGELENGTH, &l.height);
  get(TIFFTAG_PHOTOMETRIC, &l.photometric);
  get(TIFFTAG_SAMPLESPERPIXEL, &l.samples);
  get(TIFFTAG_BITSPERSAMPLE, &l.bits);
  get(TIFFTAG_SAMPLEFORMAT, &l.format);
  get(TIFFTAG_PLANARCONFIG, &planar);
  get(TIFFTAG_COMPRESSION, &compression);
  l.planar = planar == PLANARCONFIG_SEPARATE;
  l.premultiplied =
      get(TIFFTAG_EXTRASAMPLES, &extra, &kinds) && extra > 0 && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
  if (TIFFIsTiled(tiff.handle)) {
    get(TIFFTAG_TILEWIDTH, &l.block_width);
    get(TIFFTAG_TILELENGTH, &l.block_height);
  } else {
    get(TIFFTAG_ROWSPERSTRIP, &l.block_height);
    l.block_width = l.width;
    l.block_height = std::min(l.block_height, l.height);
  }
  if (l.photometric == PHOTOMETRIC_PALETTE && l.bits <= 8 &&
      get(TIFFTAG_COLORMAP, &red, &green, &blue)) {
    for (int i = 0; i < 1 << l.bits; ++i) {
      l.palette[i][0] = red[i] >> 8, l.palette[i][1] = green[i] >> 8,
      l.palette[i][2] = blue[i] >> 8;
    }
  }
  if (l.photometric != PHOTOMETRIC_YCBCR || l.samples != 3) return;
  l.photometric = PHOTOMETRIC_RGB;
  if (compression == COMPRESSION_JPEG && !l.planar) {
    TIFFSetField(tiff.handle, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
  } else {
    tiff.as_rgba = true;
    l.samples = 4, l.bits = 8, l.planar = false, l.block_width = l.width, l.block_height = l.height;
  }
}

bool explain(const ndt_tiff& tiff, ndt_image_error* error) {
  return fail(error, tiff.error.text[0] ? tiff.error.text : "libtiff cannot decode it");
}

void tiff_close(ndt_tiff* tiff) {
  if (tiff && tiff->handle) TIFFClose(tiff->handle);
  delete tiff;
}

ndt_tiff* tiff_open(const uint8_t* file, size_t length, ndt_tiff_layout* layout,
                    ndt_image_error* error) {
  auto* tiff = new (std::nothrow) ndt_tiff{file, length};
  if (!tiff) return fail(error, "out of memory"), nullptr;
  tiff->handle = open_in_memory(tiff);
  if (!tiff->handle) return explain(*tiff, error), tiff_close(tiff), nullptr;
  describe(*tiff);
  *layout = tiff->layout;
  tiff->error = {};  // What it complained of, and got past.
  return tiff;
}

bool read_rgba(ndt_tiff& tiff, uint8_t* pixels) {
  TIFFRGBAImage image;
  char why[1024];
  if (!TIFFRGBAImageBegin(&image, tiff.handle, /*stop on an error=*/1, why)) return false;
  image.req_orientation = image.orientation;  // Go turns the image upright.
  const bool read =
      TIFFRGBAImageGet(&image, reinterpret_cast<uint32_t*>(pixels), image.width, image.height);
  TIFFRGBAImageEnd(&image);
  return read;
}

bool tiff_read(ndt_tiff* tiff, uint32_t x, uint32_t y, uint16_t plane, uint8_t* block,
               size_t length, ndt_image_error* error) {
  const ndt_tiff_layout& l = tiff->layout;
  TIFF* handle = tiff->handle;
  bool read;
  if (tiff->as_rgba) {
    read = length == size_t{4} * l.width * l.height && read_rgba(*tiff, block);
  } else if (TIFFIsTiled(handle)) {
    const auto size = static_cast<tmsize_t>(length);
    read =
        TIFFReadEncodedTile(handle, TIFFComputeTile(handle, x, y, 0, plane), block, size) == size;
  } else {
    const tmsize_t size = length / l.block_height * std::min(l.block_height, l.height - y);
    read = TIFFReadEncodedStrip(handle, TIFFComputeStrip(handle, y, plane), block, size) == size;
  }
  return read || explain(*tiff, error);
}

}  // namespace

const ndt_images* ndt_get_images(void) {
  static const ndt_images images = {NDTORCH_SOURCE_HASH, decode_jpeg, decode_webp,
                                    tiff_open,           tiff_read,   tiff_close};
  return &images;
}
