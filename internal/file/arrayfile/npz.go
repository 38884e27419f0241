package arrayfile

import (
	"archive/zip"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/archive"
)

// ErrNotArray is the reason for leaving out an entry of an npz file that is some other file.
var ErrNotArray = errors.New("it is a file of another kind, not an array")

// indexNPZ takes for an array whatever begins as an npy file does, as NumPy does.
func indexNPZ(z *archive.Archive) (*File, error) {
	f := &File{Kind: NPZ}
	var others []LeftOut
	for _, e := range z.Entries {
		name, named := strings.CutSuffix(e.Name, ".npy")
		data := &Data{Size: e.Size, entry: e}
		switch {
		case named && !e.Litter() || hasNPYMagic(data):
			a, err := indexNPY(data)
			if err := f.add(name, a, err); err != nil {
				return nil, err
			}
		case !e.Litter():
			others = append(others, LeftOut{e.Name, ErrNotArray})
		}
	}
	if len(f.Arrays)+len(f.LeftOut) == 0 && len(others) > 0 {
		return nil, errors.Errorf("this zip is neither an npz file nor a torch.save checkpoint: it holds %.200q; if that is the file you want, unpack it first", others[0].Name)
	}
	f.LeftOut = append(f.LeftOut, others...)
	return f, nil
}

func hasNPYMagic(d *Data) bool {
	var head [len(npyMagic)]byte
	r, err := d.open(0)
	return err == nil && readFull(r, head[:]) == nil && string(head[:]) == npyMagic
}

// AddToNPZ starts an uncompressed entry, to which the caller writes an npy file.
func AddToNPZ(z *zip.Writer, name string) (io.Writer, error) {
	entry := name + ".npy"
	if !filepath.IsLocal(entry) || strings.ContainsAny(entry, "\\\x00") {
		return nil, errors.Errorf("%q cannot name an entry of a zip archive", name)
	}
	// A fixed date makes equal arrays give equal files.
	w, err := z.CreateHeader(&zip.FileHeader{Name: entry, Modified: time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)})
	return w, errors.WithStack(err)
}
