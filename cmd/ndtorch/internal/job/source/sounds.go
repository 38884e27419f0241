package source

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/soundfile"
)

var errNoSounds = errors.New("the folder holds no WAV, FLAC, MP3, Ogg or Opus files")

// OpenSoundFiles opens a folder, or one file of any name, to supply each recording's path as a text. For standard
// input it also returns what to read instead.
func OpenSoundFiles(path string, opts Options) (_ Source, piped io.Reader, _ error) {
	s, err := open(path, opts, func(_ origin, folder bool) (Source, error) {
		if folder {
			isSound := func(name string) bool {
				return slices.Contains(soundfile.Extensions, strings.ToLower(filepath.Ext(name)))
			}
			return findFiles(path, isSound, "sound", errNoSounds, opts)
		} else if path == Standard {
			piped = newPipe(opts.Stdin, opts.Done)
		}
		return &listedFiles{about: About{IDName: "file", Rows: 1, Files: []string{filepath.Base(path)}}, dir: path}, nil
	})
	return s, piped, err
}
