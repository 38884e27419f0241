// The C ABI between Go and the sound libraries that Python's soundfile and librosa use.
//
// A function that can fail returns NULL, or a message that lasts for ever. Many threads call these
// at once, each with its own handles.

#ifndef NDTORCH_SOUND_H
#define NDTORCH_SOUND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Bytes that Go holds. read_at gives fewer than count only at their end, or if reading fails.
typedef struct ndt_sound_file {
  uintptr_t id;
  int64_t length;
  int64_t (*read_at)(uintptr_t id, void* to, int64_t count, int64_t offset);
} ndt_sound_file;

typedef struct ndt_sound_layout {
  int64_t frames;  // -1 if the file does not say
  int rate, channels;
} ndt_sound_layout;

typedef struct ndt_decoder ndt_decoder;

// libndtorch_sound.so, which loads no libtorch.
typedef struct ndt_sounds {
  // Identifies the sources. It stays the first member, so that any version can read it.
  const char* source_hash;
  // mpeg says that the file is frames of MPEG audio. Close the decoder even if this fails.
  const char* (*open)(ndt_sound_file file, bool mpeg, ndt_decoder** decoder,
                      ndt_sound_layout* layout);
  // Gives at most *frames, with their channels side by side, and sets *frames. 0 is the end.
  const char* (*read)(ndt_decoder* decoder, float* samples, size_t* frames);
  void (*close)(ndt_decoder* decoder);  // takes NULL too
} ndt_sounds;

typedef struct soxr ndt_resampler;

// libndtorch_resample.so. libsoxr links OpenMP, of which a process must have only the one that
// libtorch brings and the engine configures. So this is a library apart, loaded after the wrapper.
typedef struct ndt_resamplers {
  const char* source_hash;
  const char* (*open)(int from, int to, ndt_resampler** resampler);
  // Takes at most *taken samples and gives at most *given, and sets both. NULL ends the input.
  const char* (*process)(ndt_resampler* resampler, const float* in, size_t* taken, float* out,
                         size_t* given);
  void (*close)(ndt_resampler* resampler);
} ndt_resamplers;

// Each library's only exported symbol.
__attribute__((visibility("default"))) const ndt_sounds* ndt_get_sound(void);
__attribute__((visibility("default"))) const ndt_resamplers* ndt_get_resample(void);

#ifdef __cplusplus
}
#endif

#endif  // NDTORCH_SOUND_H
