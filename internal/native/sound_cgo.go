//go:build linux && (amd64 || arm64)

package native

/*
#include "sound/sound.h"

extern int64_t ndtorchReadSound(uintptr_t id, void* to, int64_t count, int64_t offset);

static inline const char* ndt_sound_open(const ndt_sounds* t, uintptr_t id, int64_t length, bool mpeg, ndt_decoder** decoder, ndt_sound_layout* layout) {
	return t->open((ndt_sound_file){id, length, ndtorchReadSound}, mpeg, decoder, layout);
}
static inline const char* ndt_sound_read(const ndt_sounds* t, ndt_decoder* decoder, float* samples, size_t* frames) {
	return t->read(decoder, samples, frames);
}
static inline void ndt_sound_close(const ndt_sounds* t, ndt_decoder* decoder) { t->close(decoder); }
static inline const char* ndt_resampler_open(const ndt_resamplers* t, int from, int to, ndt_resampler** resampler) {
	return t->open(from, to, resampler);
}
static inline const char* ndt_resample(const ndt_resamplers* t, ndt_resampler* resampler, const float* in, size_t* taken, float* out, size_t* given) {
	return t->process(resampler, in, taken, out, given);
}
static inline void ndt_resampler_close(const ndt_resamplers* t, ndt_resampler* resampler) { t->close(resampler); }
*/
import "C"

import (
	"io"
	"runtime/cgo"
	"strings"
	"unsafe"

	"github.com/pkg/errors"
)

// SoundDecoder is an open sound file. One goroutine uses it, and closes it once.
type SoundDecoder struct {
	SoundLayout
	table  *C.ndt_sounds
	handle *C.ndt_decoder
	file   *io.SectionReader
	id     cgo.Handle
}

// ndtorchReadSound is how the libraries read. To them a failure is the file's end, so the file must keep its own error.
//
//export ndtorchReadSound
func ndtorchReadSound(id C.uintptr_t, to unsafe.Pointer, count, offset C.int64_t) C.int64_t {
	file := cgo.Handle(id).Value().(*SoundDecoder).file
	n, _ := file.ReadAt(unsafe.Slice((*byte)(to), max(count, 0)), int64(offset))
	return C.int64_t(n)
}

func soundError(why *C.char) error {
	if why == nil {
		return nil
	}
	return errors.New(strings.TrimSuffix(strings.TrimPrefix(C.GoString(why), "Error : "), "."))
}

func firstSample(samples []float32) *C.float { return (*C.float)(unsafe.SliceData(samples)) }

func openSound(table unsafe.Pointer, file *io.SectionReader, mpeg bool) (*SoundDecoder, error) {
	defer turn()()
	d := &SoundDecoder{table: (*C.ndt_sounds)(table), file: file}
	d.id = cgo.NewHandle(d)
	var handle *C.ndt_decoder
	var l C.ndt_sound_layout
	err := soundError(C.ndt_sound_open(d.table, C.uintptr_t(d.id), C.int64_t(file.Size()), C.bool(mpeg), &handle, &l))
	d.handle, d.SoundLayout = handle, SoundLayout{Frames: int64(l.frames), Rate: int(l.rate), Channels: int(l.channels)}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

// Read gives whole frames, with their channels side by side, and returns their number. 0 is the end.
func (d *SoundDecoder) Read(samples []float32) (int, error) {
	defer turn()()
	frames := C.size_t(len(samples) / d.Channels)
	err := soundError(C.ndt_sound_read(d.table, d.handle, firstSample(samples), &frames))
	return int(frames), err
}

// Close frees what the libraries hold.
func (d *SoundDecoder) Close() {
	C.ndt_sound_close(d.table, d.handle)
	d.id.Delete()
}

// Resampler changes the rate of one channel, at libsoxr's high quality. One goroutine uses it, and closes it once.
type Resampler struct {
	table  *C.ndt_resamplers
	handle *C.ndt_resampler
}

func newResampler(table unsafe.Pointer, from, to int) (*Resampler, error) {
	defer turn()()
	var handle *C.ndt_resampler
	if err := soundError(C.ndt_resampler_open((*C.ndt_resamplers)(table), C.int(from), C.int(to), &handle)); err != nil {
		return nil, errors.Wrap(err, "libsoxr")
	}
	return &Resampler{(*C.ndt_resamplers)(table), handle}, nil
}

// Process takes the start of in, and fills the start of out. A nil in ends the input.
func (r *Resampler) Process(out, in []float32) (given, taken int, err error) {
	defer turn()()
	counts := [2]C.size_t{C.size_t(len(out)), C.size_t(len(in))}
	err = soundError(C.ndt_resample(r.table, r.handle, firstSample(in), &counts[1], firstSample(out), &counts[0]))
	return int(counts[0]), int(counts[1]), errors.Wrap(err, "libsoxr")
}

// Close frees what libsoxr holds.
func (r *Resampler) Close() { C.ndt_resampler_close(r.table, r.handle) }
