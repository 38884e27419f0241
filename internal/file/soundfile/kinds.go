package soundfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pkg/errors"
)

// Extensions end the names of the files in a folder that hold sound. Those that must be converted
// first are among them, so that they get an error and are not passed over.
var Extensions = []string{
	".wav", ".wave", ".rf64", ".flac", ".mp3", ".mp2", ".mpga", ".ogg", ".oga", ".opus",
	".3gp", ".aac", ".aif", ".aifc", ".aiff", ".amr", ".au", ".avi", ".caf", ".flv", ".m4a", ".m4b", ".m4v", ".mka", ".mkv",
	".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".sph", ".w64", ".weba", ".webm", ".wma", ".wmv",
}

// A part is what one decoder reads. A file has several if recordings were joined end to end.
type part struct {
	bytes *io.SectionReader
	mpeg  bool
}

// maxParts bounds the decoders that one file can ask for.
const maxParts = 100_000

var errTooManyParts = errors.Errorf("it is more than %d recordings joined together", maxParts)

// A kind is a kind of file. If we read it, walk checks that a file is whole and finds its parts.
type kind struct {
	name string
	walk func(*cursor) ([]part, error)
}

// others are the kinds that people have and that we do not read, by the bytes at some place in them.
var others = []struct {
	name  string
	at    int
	marks []string
}{
	{"M4A or MP4", 4, []string{"ftyp", "styp", "moof", "moov", "mdat", "wide"}},
	{"WebM or Matroska", 0, []string{"\x1a\x45\xdf\xa3"}},
	{"AAC", 0, []string{"\xff\xf0", "\xff\xf1", "\xff\xf8", "\xff\xf9", "ADIF"}},
	{"AVI", 8, []string{"AVI "}},
	{"AIFF", 8, []string{"AIFF", "AIFC"}},
	{"MPEG video", 0, []string{"\x00\x00\x01\xba", "\x00\x00\x01\xb3", "\x47\x40"}},
	{"Flash video", 0, []string{"FLV\x01"}},
	{"WMA or WMV", 0, []string{"\x30\x26\xb2\x75"}},
	{"AMR", 0, []string{"#!AMR"}},
	{"CAF", 0, []string{"caff"}},
	{"AU", 0, []string{".snd"}},
	{"NIST SPHERE", 0, []string{"NIST_1A"}},
	{"Wave64", 0, []string{"riff\x2e\x91"}},
}

// identify returns the kind of a file that begins with head, after any tags.
func identify(head []byte) kind {
	switch {
	case hasPrefix(head, "RIFF", "RIFX", "RF64", "BW64") && (len(head) < 12 || hasPrefix(head[8:], "WAVE")):
		return kind{"WAV", walkWAV}
	case hasPrefix(head, "fLaC"):
		return kind{"FLAC", walkFLAC}
	case hasPrefix(head, oggMark):
		return kind{"Ogg", walkOgg}
	}
	for _, other := range others {
		if hasPrefix(from(head, other.at), other.marks...) {
			return kind{name: other.name}
		}
	}
	// A lone frame counts only as UTF-16's byte order mark cannot: that reads as a frame of layer 1.
	if f, ok := parseFrame(head); ok && f.layer == 3 && f.size+4 > len(head) || findFrames(head) >= 0 {
		return kind{"MP3", walkMPEG}
	}
	return kind{}
}

func mayBeSound(head []byte) bool { return tagSize(head) > 0 || identify(head).walk != nil }

// tagSize returns the size of the ID3 or APE tag that data begins with, or 0.
func tagSize(data []byte) int64 {
	switch {
	case hasPrefix(data, "ID3\x02", "ID3\x03", "ID3\x04") && len(data) >= 10:
		size := int64(0)
		for _, digit := range data[6:10] {
			size = size<<7 | int64(digit&0x7f)
		}
		const hasFooter = 0x10
		return 10 + size + 10*int64(data[5]&hasFooter)/hasFooter
	case hasPrefix(data, "TAG+") && len(data) >= 227+3 && hasPrefix(data[227:], "TAG"):
		return 227
	case hasPrefix(data, "TAG") && len(data) >= 128:
		return 128
	case hasPrefix(data, "APETAGEX") && len(data) >= 32:
		const isHeader = 0x20
		if data[23]&isHeader == 0 {
			return 32
		}
		return 32 + int64(binary.LittleEndian.Uint32(data[12:]))
	}
	return 0
}

// skipTags reports whether there were any.
func (c *cursor) skipTags() bool {
	start := c.at
	for size := int64(-1); size != 0; c.skip(size) {
		size = tagSize(c.peek(256))
	}
	return c.at > start
}

func isZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }

var errCutShort = errors.New("it is cut short")

// conversion returns the shell command that makes a file which we read of the named one.
func conversion(name string, options ...string) string {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsGraphic(r) || r == '`' }) {
		name = ""
	}
	in, out := "INPUT", "OUTPUT.wav"
	if name != "" {
		// To ffmpeg, a leading dash begins an option and a colon ends a protocol.
		if !filepath.IsAbs(name) && (strings.HasPrefix(name, "-") || strings.Contains(name, ":")) {
			name = "./" + name
		}
		stem, extension := strings.TrimSuffix(name, filepath.Ext(name)), ".wav"
		if strings.EqualFold(filepath.Ext(name), extension) {
			extension = ".converted.wav"
		}
		in, out = shellWord(name), shellWord(stem+extension)
	}
	return fmt.Sprintf("`%s -i %s -vn %s`", strings.Join(append([]string{"ffmpeg"}, options...), " "), in, out)
}

func shellWord(text string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	}
	if !strings.ContainsFunc(text, special) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
