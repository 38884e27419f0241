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

func indexNPZ(z *archive.Archive) ([]*Array, error) {
	arrays := make([]*Array, len(z.Entries))
	for i, e := range z.Entries {
		name, ok := strings.CutSuffix(e.Name, ".npy")
		if !ok {
			return nil, errors.Errorf("this zip is neither an npz file nor a torch.save checkpoint: it holds %.200q", e.Name)
		}
		a, err := indexNPY(&Data{Size: e.Size, entry: e})
		if err != nil {
			return nil, errors.Wrapf(err, "array %.200q", name)
		}
		a.Name, arrays[i] = name, a
	}
	return arrays, nil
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
