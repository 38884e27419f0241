package audio_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestFilesGivePythonsSamples(t *testing.T) {
	for name, want := range expected(t) {
		t.Run(name, func(t *testing.T) {
			clip, err := audio.Open(filepath.Join("testdata", name))
			require.NoError(t, err)
			want.Own.assert(t, clip, tolerance(name))

			piped, err := audio.Decode(iotest.OneByteReader(bytes.NewReader(fixture(t, name))))
			require.NoError(t, err)
			assert.Equal(t, clip, piped)
		})
	}
}

var (
	// The picture in this tag looks like the header of a frame.
	id3v2 = []byte("ID3\x03\x00\x00\x00\x10\x00\x00" + strings.Repeat("\xff\xfb\x90\x00", 1<<16))
	id3v1 = []byte("TAG" + strings.Repeat("x", 125))
	ape   = []byte("APETAGEX\xd0\x07\x00\x00\x20\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\xa0" + strings.Repeat("\x00", 8) + strings.Repeat("x", 0x120))
)

// withSizes sets the sizes in the plain header of a WAV file.
func withSizes(wav []byte, riff, data uint32) []byte {
	wav = bytes.Clone(wav)
	binary.LittleEndian.PutUint32(wav[4:], riff)
	binary.LittleEndian.PutUint32(wav[40:], data)
	return wav
}

func TestFilesAsProgramsSaveThemGiveTheCleanFilesSamples(t *testing.T) {
	list := []byte("LIST\x00\x04\x00\x00INFO" + strings.Repeat("x", 0x400-4))
	around := func(before []byte, after ...[]byte) func([]byte) []byte {
		return func(clean []byte) []byte { return slices.Concat(before, clean, slices.Concat(after...)) }
	}
	sizes := func(riff, data uint32) func([]byte) []byte {
		return func(clean []byte) []byte { return withSizes(clean, riff, data) }
	}
	for _, c := range []struct {
		name, how string
		change    func([]byte) []byte
	}{
		{"s16.wav", "piped by ffmpeg", sizes(0xffffffff, 0xffffffff)},
		{"s16.wav", "piped by sox", sizes(0x7ffff024, 0x7ffff000)},
		{"s24.wav", "piped by sox, with padding", sizes(0x7ffff024, 0x7fffefff)},
		{"s16.wav", "piped by arecord", sizes(0x80000024, 0x80000000)},
		{"s16.wav", "with sizes of zero", sizes(0, 0)},
		{"s16.wav", "never closed", sizes(36, 0)},
		{"s16.wav", "with only the outer size", sizes(8036, 0)},
		{"s16.wav", "with only the inner size", sizes(0, 8000)},
		{"rf64.wav", "piped", func(b []byte) []byte { return patched(b, 20, strings.Repeat("\x00", 24)) }},
		{"s16.wav", "with notes after", around(nil, list, id3v1)},
		{"u8.wav", "with notes after its padding", around(nil, list)},
		{"s16.wav", "with an odd chunk before", func(b []byte) []byte {
			return slices.Concat(b[:36], []byte("note\x01\x00\x00\x00x\x00"), b[36:])
		}},
		{"s16.wav", "tagged", around(id3v2)},
		{"s16.flac", "tagged", around(id3v2, id3v1)},
		{"s16.flac", "piped", withoutLength},
		{"s16.flac", "piped and tagged", func(b []byte) []byte { return append(withoutLength(b), id3v1...) }},
		{"vbr.mp3", "tagged", around(slices.Concat(id3v2, id3v2), ape, id3v1)},
		{"mpeg2.5.mp3", "padded", around(slices.Concat(id3v2, make([]byte, 999)), make([]byte, 999))},
		{"cbr.mp3", "in a WAV file", func(b []byte) []byte {
			return withSizes(slices.Concat(patched(fixture(t, "s16.wav")[:44], 20, "\x55"), b), uint32(36+len(b)), uint32(len(b)))
		}},
		{"vorbis.ogg", "tagged", around(id3v2, id3v1)},
	} {
		t.Run(c.name+" "+c.how, func(t *testing.T) {
			clean := fixture(t, c.name)
			assert.Equal(t, mustDecode(t, clean), mustDecode(t, c.change(clean)))
		})
	}
}

func TestAnMP3WithNoXingHeaderIsReadToItsEnd(t *testing.T) {
	const delay = 576 + 529 // the encoder's and the decoder's, which only the header tells of
	for _, name := range []string{"vbr.mp3", "cbr.mp3", "mpeg2.mp3", "mpeg2.5.mp3"} {
		want := mustDecode(t, fixture(t, name)).Samples
		got := mustDecode(t, withoutXing(fixture(t, name))).Samples
		require.GreaterOrEqual(t, len(got), delay+len(want), name)
		assert.InDeltaSlice(t, want, got[delay:][:len(want)], tolerance(name), name)
	}
}

func TestJoinedFilesAreReadWhole(t *testing.T) {
	for _, name := range []string{"vbr.mp3", "s16.flac", "vorbis.ogg", "voice.opus"} {
		data := fixture(t, name)
		one := mustDecode(t, data).Samples
		assert.Equal(t, slices.Concat(one, one, one), mustDecode(t, slices.Concat(data, data, id3v1, id3v2, data)).Samples, name)
	}
}

func TestDecodeStartsWhereTheReaderIs(t *testing.T) {
	data := fixture(t, "s16.flac")
	r := bytes.NewReader(append([]byte("before"), data...))
	_, err := r.Seek(6, io.SeekStart)
	require.NoError(t, err)
	clip, err := audio.Decode(r)
	require.NoError(t, err)
	assert.Equal(t, mustDecode(t, data), clip)
}

func TestALongStreamLeavesNoFile(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	wav := withSizes(fixture(t, "s16.wav"), 0, 0)
	const silence = 33 << 20
	clip, err := audio.Decode(io.MultiReader(bytes.NewReader(wav[:44]), bytes.NewReader(make([]byte, silence)), bytes.NewReader(wav[44:])))
	require.NoError(t, err)
	assert.Equal(t, mustDecode(t, wav).Samples, clip.Samples[silence/4:])
	left, err := os.ReadDir(os.TempDir())
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestGoroutinesGetTheirOwnSamplesAndErrors(t *testing.T) {
	wav := fixture(t, "s16.wav")
	files := [][]byte{patched(wav, 20, "\x99"), patched(wav, 22, "\x00"), wav, fixture(t, "mpeg2.mp3"), fixture(t, "s8.flac"), fixture(t, "vorbis_mono.ogg")}
	var group sync.WaitGroup
	for _, data := range slices.Repeat(files, 4) {
		want, wantErr := decode(data)
		group.Go(func() {
			for range 20 {
				got, err := decode(data)
				assert.True(t, slices.Equal(want.Samples, got.Samples))
				if wantErr != nil {
					assert.EqualError(t, err, wantErr.Error())
				}
			}
		})
	}
	group.Wait()
}

func TestDecodingLoadsNeitherLibtorchNorOpenMP(t *testing.T) {
	if !testenv.Child(t) {
		return
	}
	mustDecode(t, fixture(t, "vbr.mp3"))
	loaded, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	assert.Regexp(t, `/libsndfile\.so`, string(loaded))
	assert.NotRegexp(t, `/lib(torch_cpu|g?omp)\.so`, string(loaded))
}

func TestWithNoRuntimeTheErrorSaysHowToGetIt(t *testing.T) {
	if !testenv.Child(t, "NDTORCH_HOME="+t.TempDir()) {
		return
	}
	_, err := decode(fixture(t, "s16.wav"))
	require.Regexp(t, "needs the runtime's sound libraries: .*ndtorch setup", err)
	assert.NotContains(t, err.Error(), "damaged")
}

func BenchmarkDecode(b *testing.B) {
	for _, name := range []string{"s16.wav", "s16.flac", "vbr.mp3", "vorbis.ogg", "stereo.opus"} {
		data := fixture(b, name)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mustDecode(b, data)
			}
		})
	}
}
