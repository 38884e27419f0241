// Calls libsndfile, and for MPEG audio the libmpg123 that libsndfile would call. Through libsndfile
// that one prints its complaints, and stops at a guess of the length if the file has no Xing
// header.

#include "cgo/sound/sound.h"

#include <mpg123.h>
#include <sndfile.h>

#include <cstdio>
#include <mutex>
#include <new>

struct ndt_decoder {
  ndt_sound_file file;
  int64_t position = 0;
  int channels = 0;
  SNDFILE* sndfile = nullptr;
  mpg123_handle* mpeg = nullptr;
};

namespace {

ndt_decoder& source(void* handle) { return *static_cast<ndt_decoder*>(handle); }

int64_t read_bytes(void* handle, void* to, int64_t count) {
  ndt_decoder& d = source(handle);
  const int64_t got = d.file.read_at(d.file.id, to, count, d.position);
  d.position += got;
  return got;
}

int64_t seek(void* handle, int64_t offset, int from) {
  ndt_decoder& d = source(handle);
  offset += from == SEEK_CUR ? d.position : from == SEEK_END ? d.file.length : 0;
  return offset < 0 ? -1 : d.position = offset;
}

const char* open_sndfile(ndt_decoder& d, ndt_sound_layout& layout) {
  SF_VIRTUAL_IO io = {
      [](void* handle) -> sf_count_t { return source(handle).file.length; },
      [](sf_count_t by, int from, void* handle) -> sf_count_t { return seek(handle, by, from); },
      [](void* to, sf_count_t n, void* handle) -> sf_count_t { return read_bytes(handle, to, n); },
      nullptr, [](void* handle) -> sf_count_t { return source(handle).position; }};
  SF_INFO info = {};
  static std::mutex opening;  // libsndfile keeps the error of opening in a global.
  const std::lock_guard lock(opening);
  d.sndfile = sf_open_virtual(&io, SFM_READ, &info, &d);
  if (!d.sndfile) return sf_error_number(sf_error(nullptr));
  layout = {info.frames == SF_COUNT_MAX ? -1 : info.frames, info.samplerate, info.channels};
  return nullptr;
}

const char* explain_mpeg(const ndt_decoder& d, int code) {
  return mpg123_plain_strerror(code == MPG123_ERR ? mpg123_errcode(d.mpeg) : code);
}

const char* open_mpeg(ndt_decoder& d, ndt_sound_layout& layout) {
  int code = MPG123_OK, encoding;
  long rate;
  d.mpeg = mpg123_new(nullptr, &code);
  if (!d.mpeg) return mpg123_plain_strerror(code);
  mpg123_param(d.mpeg, MPG123_FLAGS, MPG123_QUIET | MPG123_FORCE_FLOAT | MPG123_GAPLESS, 0);
  mpg123_replace_reader_handle(
      d.mpeg, [](void* handle, void* to, size_t n) -> ssize_t { return read_bytes(handle, to, n); },
      [](void* handle, off_t by, int from) -> off_t { return seek(handle, by, from); }, nullptr);
  if ((code = mpg123_open_handle(d.mpeg, &d)) || (code = mpg123_scan(d.mpeg)) ||
      (code = mpg123_getformat(d.mpeg, &rate, &layout.channels, &encoding))) {
    return explain_mpeg(d, code);
  }
  layout.frames = mpg123_length(d.mpeg);
  layout.rate = static_cast<int>(rate);
  return encoding == MPG123_ENC_FLOAT_32 ? nullptr : "this libmpg123 does not give float32";
}

const char* open_decoder(ndt_sound_file file, bool mpeg, ndt_decoder** decoder,
                         ndt_sound_layout* layout) {
  ndt_decoder* d = *decoder = new (std::nothrow) ndt_decoder{file};
  if (!d) return "out of memory";
  const char* why = mpeg ? open_mpeg(*d, *layout) : open_sndfile(*d, *layout);
  d->channels = layout->channels;
  return why;
}

const char* read_frames(ndt_decoder* d, float* samples, size_t* frames) {
  if (d->sndfile) {
    *frames = sf_readf_float(d->sndfile, samples, *frames);
    const int code = sf_error(d->sndfile);
    return code ? sf_error_number(code) : nullptr;
  }
  const size_t frame_bytes = sizeof(float) * d->channels;
  size_t bytes = 0;
  const int code = mpg123_read(d->mpeg, samples, *frames * frame_bytes, &bytes);
  *frames = bytes / frame_bytes;
  return code == MPG123_OK || code == MPG123_DONE ? nullptr : explain_mpeg(*d, code);
}

void close_decoder(ndt_decoder* d) {
  if (d && d->sndfile) sf_close(d->sndfile);
  if (d && d->mpeg) mpg123_delete(d->mpeg);
  delete d;
}

}  // namespace

const ndt_sounds* ndt_get_sound(void) {
  static const ndt_sounds sounds = {NDTORCH_SOURCE_HASH, open_decoder, read_frames, close_decoder};
  return &sounds;
}
