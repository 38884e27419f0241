// Package archive reads zip files that may be damaged or hostile: npz files,
// PyTorch checkpoints and models.
package archive

import (
	"archive/zip"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

const (
	// MaxEntries is the most entries in an archive.
	MaxEntries = 100_000
	// An archive's entries may add up to MaxRatio times its size, plus Allowance.
	MaxRatio  = 100
	Allowance = 1 << 30

	maxDirectoryBytes = 32 << 20
	maxDeflateRatio   = 1032 // the format can do no better
	folderAttribute   = 0x10 // MS-DOS's
)

// Archive is an open zip. It is safe to share if its io.ReaderAt is.
type Archive struct {
	// Entries lists the files, without folders, in the archive's order.
	Entries []*Entry
	byName  map[string]*Entry
}

// Open reads the directory of a zip and checks it against the limits. Names are
// unique, and none leads out of a folder that it is joined to. Contents are
// checked as they are read, or all at once by Verify.
func Open(r io.ReaderAt, size int64) (*Archive, error) {
	meter := &meteredReader{ReaderAt: r, left: maxDirectoryBytes}
	z, err := zip.NewReader(meter, size)
	switch {
	case meter.left < 0 || err == nil && len(z.File) > MaxEntries:
		return nil, errors.Errorf("the zip archive lists more than the limit of %d entries, or %d MiB of names", MaxEntries, maxDirectoryBytes>>20)
	case err != nil:
		return nil, errors.Wrap(err, "the zip archive is cut short or damaged; copy or download it again")
	}
	meter.off = true

	a := &Archive{byName: make(map[string]*Entry, len(z.File))}
	packed, unpacked := uint64(size), MaxRatio*uint64(size)+Allowance
	for _, f := range z.File {
		if err := check(f); err != nil {
			return nil, errors.Wrapf(err, "zip entry %.200q", f.Name)
		}
		if strings.HasSuffix(f.Name, "/") {
			continue
		}
		switch {
		case a.byName[f.Name] != nil:
			return nil, errors.Errorf("the zip archive has two entries named %.200q", f.Name)
		case f.CompressedSize64 > packed:
			return nil, errors.Errorf("the zip archive is damaged: its entries claim more than its %d bytes", size)
		case f.UncompressedSize64 > unpacked:
			return nil, errors.Errorf("the zip archive expands past the limit of %d times its size plus %d GiB; save it without compression", MaxRatio, Allowance>>30)
		}
		packed -= f.CompressedSize64
		unpacked -= f.UncompressedSize64
		e := &Entry{Name: f.Name, Size: int64(f.UncompressedSize64), file: f}
		a.Entries, a.byName[f.Name] = append(a.Entries, e), e
	}
	return a, nil
}

func check(f *zip.File) error {
	switch {
	case !filepath.IsLocal(f.Name) || strings.ContainsAny(f.Name, "\\\x00"):
		return errors.New("its name leads outside the archive")
	case f.Flags&1 != 0:
		return errors.New("it is encrypted")
	case f.Method != zip.Store && f.Method != zip.Deflate:
		return errors.Errorf("compression method %d is not supported; use deflate or none", f.Method)
	case f.Method == zip.Store && f.UncompressedSize64 != f.CompressedSize64,
		f.UncompressedSize64/maxDeflateRatio > f.CompressedSize64:
		return errors.Errorf("it is damaged: %d bytes cannot hold the %d that it claims", f.CompressedSize64, f.UncompressedSize64)
	case f.ExternalAttrs&folderAttribute != 0 && f.UncompressedSize64 != 0:
		// libtorch would read nothing from it, and report success with its buffer unfilled.
		return errors.New("it is damaged: it has data but is marked as a folder")
	case f.UncompressedSize64 == 0 && f.CRC32 != 0: // no read would check this one
		return errors.Wrap(zip.ErrChecksum, "it is damaged")
	}
	return nil
}

// Entry returns the entry with the given full name, or nil.
func (a *Archive) Entry(name string) *Entry { return a.byName[name] }

// Root returns the top folder of the first entry that is not litter, with its slash, or
// "" if it has none. PyTorch keeps everything in one folder, named after the file when saved.
func (a *Archive) Root() string {
	if len(a.Entries) == 0 {
		return ""
	}
	name := a.Entries[max(0, slices.IndexFunc(a.Entries, func(e *Entry) bool { return !e.Litter() }))].Name
	return name[:strings.IndexByte(name, '/')+1]
}

// Verify reads every entry that has not been read, and so checks its size and checksum.
func (a *Archive) Verify() error {
	for _, e := range a.Entries {
		if err := e.Verify(); err != nil {
			return err
		}
	}
	return nil
}

// meteredReader stops archive/zip from building a huge directory in memory.
type meteredReader struct {
	io.ReaderAt
	left int
	off  bool
}

func (m *meteredReader) ReadAt(p []byte, offset int64) (int, error) {
	if !m.off {
		if m.left -= len(p); m.left < 0 {
			return 0, errors.New("directory too large")
		}
	}
	return m.ReaderAt.ReadAt(p, offset)
}
