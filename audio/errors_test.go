package audio_test

import (
	"bytes"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ndtorch/ndtorch/audio"
	"github.com/ndtorch/ndtorch/internal/testing/testenv"
)

func TestAFileThatIsCutAnywhereIsAnError(t *testing.T) {
	for name := range expected(t) {
		data := fixture(t, name)
		whole := mustDecode(t, data)
		for size := range len(data) {
			// Every place near the ends and before a page or a frame, and some of the rest.
			if size > 100 && size < len(data)-10 && size%97 != 0 && !bytes.HasPrefix(data[size:], data[:2]) && !bytes.HasPrefix(data[size:], []byte("\xff\xf8")) {
				continue
			}
			if clip, err := decode(data[:size]); err == nil {
				require.Equal(t, whole, clip, "%s at %d", name, size) // Only padding was lost.
			} else if size > 1000 {
				require.ErrorContains(t, err, "cut short", "%s at %d", name, size)
			}
		}
	}
}

func TestBadFilesSayWhatIsWrong(t *testing.T) {
	wav, floats, flac := fixture(t, "s16.wav"), fixture(t, "f32.wav"), fixture(t, "s16.flac")
	mp3, ogg := fixture(t, "vbr.mp3"), fixture(t, "voice.opus")
	bare, hole := withoutXing(mp3), strings.Repeat("\x00", 1200)
	lastPage := bytes.LastIndex(ogg, []byte("OggS"))
	pageBefore := bytes.LastIndex(ogg[:lastPage], []byte("OggS"))
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"nothing":                  {nil, "it is empty"},
		"a header alone":           {withSizes(wav[:44], 36, 0), "holds no samples"},
		"a header and notes":       {withSizes(append(wav[:44:44], "LIST\x04\x00\x00\x00INFO"...), 48, 0), "holds no samples"},
		"a tag alone":              {id3v2, "a tag with no sound"},
		"text":                     {[]byte("<html>404</html>"), "not a WAV, FLAC, MP3, Ogg Vorbis or Opus file"},
		"text in UTF-16":           {[]byte("\xff\xfei\x00d\x00"), "not a WAV"},
		"M4A":                      {[]byte("\x00\x00\x00\x1cftypM4A "), "M4A or MP4, which is not read; convert it with `ffmpeg -i INPUT -vn OUTPUT.wav`"},
		"WebM":                     {[]byte("\x1a\x45\xdf\xa3\x9f"), "WebM"},
		"tagged AAC":               {slices.Concat(id3v2, []byte("\xff\xf1\x50\x80")), "this is AAC"},
		"AVI with MP3 in it":       {slices.Concat([]byte("RIFF\x00\x00\x00\x00AVI "), mp3), "this is AVI"},
		"a rate of zero":           {patched(wav, 24, "\x00\x00"), "its rate is 0"},
		"an absurd rate":           {patched(wav, 24, "\xff\xff\xff\x7f"), "its rate is 2147483647"},
		"no channels":              {patched(wav, 22, "\x00"), "damaged"},
		"an unknown encoding":      {patched(wav, 20, "\x99"), "unsupported kind.*ffmpeg"},
		"an absurd WAV":            {withSizes(wav, 0xf0000024, 0xf0000000), "8000 of the 4026531840 bytes"},
		"an absurd RF64":           {patched(fixture(t, "rf64.wav"), 35, "\x10"), "cut short"},
		"an absurd FLAC":           {patched(flac, 21, "\xff\xff\xff\xff\xff"), "claims to last 433 hours"},
		"a FLAC too long to hold":  {patched(flac, 22, "\x7f"), "longer than the 6.8 hours"},
		"an absurd MP3":            {patched(mp3, 44, "\xff\xff\xff\xff"), "of the 4294967295 frames"},
		"NaN":                      {patched(floats, len(floats)-4, "\x00\x00\xc0\x7f"), `at 0.031 s is NaN`},
		"infinity":                 {patched(floats, len(floats)-4, "\x00\x00\x80\xff"), "is -Inf"},
		"a stale header":           {withSizes(wav, 36+400, 400), "more samples than its header says.*-ignore_length 1"},
		"two WAV files":            {slices.Concat(wav, wav), "more samples than its header says"},
		"half a piped sample":      {withSizes(wav, 0, 0)[:1003], "cut short"},
		"half a piped FLAC":        {withoutLength(flac)[:len(flac)-200], "cut short"},
		"half a frame":             {bare[:len(bare)-9], "cut short"},
		"a hole in a FLAC":         {patched(flac, 2000, hole), "damaged"},
		"a hole in an MP3":         {patched(mp3, 2000, hole), "damaged"},
		"the same with no Xing":    {patched(bare, 500, hole), "damaged at byte"},
		"an MP3 that ends in zero": {append(bare[:2000:2000], make([]byte, 4000)...), "damaged at byte"},
		"a bad last page":          {patched(ogg, len(ogg)-9, "xx"), "damaged at byte"},
		"a missing page":           {slices.Concat(ogg[:pageBefore], ogg[lastPage:]), "pages are missing"},
		"two rates":                {slices.Concat(mp3, fixture(t, "cbr.mp3")), "changes from 44100 Hz to 48000 Hz"},
	} {
		clip, err := decode(c.data)
		assert.Regexp(t, "^audio: decode: .*"+c.want, err, name)
		assert.Zero(t, clip.Rate, name)
	}
}

func TestErrorsOfReadingAreKept(t *testing.T) {
	_, err := audio.Open("missing.wav")
	assert.ErrorIs(t, err, fs.ErrNotExist)
	_, err = audio.Open("testdata")
	assert.ErrorContains(t, err, "a folder")
	_, err = audio.Decode(nil)
	assert.ErrorContains(t, err, "nil")
	piped := withSizes(fixture(t, "s16.wav"), 0, 0)
	_, err = audio.Decode(io.MultiReader(bytes.NewReader(piped), iotest.ErrReader(io.ErrUnexpectedEOF)))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	_, err = audio.Decode(rand.NewChaCha8([32]byte{}))
	assert.ErrorContains(t, err, "not a WAV", "an endless stream")
}

func TestTheShellReadsTheCommandAsItIsMeant(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, want := range map[string][2]string{
		"call.m4a":           {"call.m4a", "call.wav"},
		"misnamed.WAV":       {"misnamed.WAV", "misnamed.converted.wav"},
		"it's $HOME & *.m4a": {"it's $HOME & *.m4a", "it's $HOME & *.wav"},
		"-y.m4a":             {"./-y.m4a", "./-y.wav"},
		"at 10:30.m4a":       {"./at 10:30.m4a", "./at 10:30.wav"},
		"two\nlines.m4a":     {"INPUT", "OUTPUT.wav"},
	} {
		require.NoError(t, os.WriteFile(name, []byte("\x00\x00\x00\x1cftypM4A "), 0o600))
		_, err := audio.Open(name)
		require.Error(t, err)
		words, err := exec.Command("sh", "-c", `printf '%s|' `+strings.Split(err.Error(), "`")[1]).Output()
		require.NoError(t, err)
		assert.Equal(t, "ffmpeg|-i|"+want[0]+"|-vn|"+want[1]+"|", string(words))
	}
}

func TestTheLibrariesPrintNothing(t *testing.T) {
	if os.Getenv("DAMAGE") == "" {
		var printed bytes.Buffer
		child := testenv.ChildCommand(t, "DAMAGE=1")
		child.Stderr = &printed
		require.NoError(t, child.Run())
		assert.Empty(t, printed.String())
		return
	}
	random := rand.New(rand.NewPCG(1, 2))
	for name := range expected(t) {
		for range 20 {
			data := fixture(t, name)
			for range 8 {
				data[random.IntN(len(data))] = byte(random.Uint32())
			}
			_, _ = decode(data)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for name := range expected(f) {
		f.Add(fixture(f, name))
		if filepath.Ext(name) == ".mp3" {
			f.Add(slices.Concat(withoutXing(fixture(f, name)), ape, id3v1))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if clip, err := decode(data); err == nil {
			require.NotEmpty(t, clip.Samples)
			require.Positive(t, clip.Rate)
		}
	})
}
