// Package arrayfile knows the layout of npy, npz, safetensors and torch.save
// files. It deals in bytes and needs no libtorch.
package arrayfile

import (
	"bytes"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file"
	"github.com/ndtorch/ndtorch/internal/file/archive"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Limits on a file, beside those of packages archive and pickle.
const (
	MaxArrays    = archive.MaxEntries
	MaxNameBytes = 1024
)

// Kind is a file format.
type Kind string

// The formats.
const (
	NPY         Kind = "npy"
	NPZ         Kind = "npz"
	Safetensors Kind = "safetensors"
	Checkpoint  Kind = "torch.save checkpoint"
)

// File lists the arrays in a file, in the file's order.
type File struct {
	Kind   Kind
	Arrays []*Array
	// LeftOut lists what else the file holds that cannot be read as an array. A caller
	// that does not pick arrays by name must tell the user of these.
	LeftOut []LeftOut
	// Metadata is that of a single safetensors file, or nil.
	Metadata map[string]string

	opened []*os.File // by IndexPath
	shards []string
}

// LeftOut is a sound part of a file that cannot be read as an array, such as one of a type that we lack.
type LeftOut struct {
	Name string
	Why  error // and what to save instead
}

// lacking is the error for an array that is sound, but of a type that we lack.
type lacking struct{ error }

func lack(format string, args ...any) error { return lacking{errors.Errorf(format, args...)} }

func lackDType(name string) error {
	return lack("dtype %.40q is not supported; save it as another type, or its bytes with view(torch.uint8)", name)
}

// add records what came of describing one array. It returns an error that spoils the whole file.
func (f *File) add(name string, a *Array, err error) error {
	switch {
	case len(f.Arrays)+len(f.LeftOut) == MaxArrays:
		return errTooManyArrays
	case errors.As(err, new(lacking)):
		f.LeftOut = append(f.LeftOut, LeftOut{name, err})
	case err != nil:
		return errors.Wrapf(err, "array %.200q", name)
	default:
		a.Name, f.Arrays = name, append(f.Arrays, a)
	}
	return nil
}

// WhyLeftOut returns the reason that the named array is not in Arrays, or nil if the file has no such array.
func (f *File) WhyLeftOut(name string) error {
	for _, out := range f.LeftOut {
		if out.Name == name {
			return out.err()
		}
	}
	return nil
}

func (l LeftOut) err() error {
	if l.Name == "" {
		return l.Why
	}
	return errors.Wrapf(l.Why, "array %.200q", l.Name)
}

// Array describes an array whose elements all lie within its Data.
type Array struct {
	Name string
	tensor.View
	// Text is set for a NumPy array of strings. Its DType is that of a character,
	// Uint32 or Uint8, and its last dimension is the strings' padded length.
	Text bool
	Data *Data
}

// Open opens a file for Index.
func Open(path string) (*os.File, int64, error) {
	// Opening a pipe would wait for its writer.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, 0, errors.New("it is not a regular file")
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, 0, errors.WithStack(err)
	}
	info, err := f.Stat()
	if err != nil {
		_ = f.Close()
		return nil, 0, errors.WithStack(err)
	}
	return f, info.Size(), nil
}

// IndexPath opens and indexes a file. Unlike [Index], it also follows the index
// of a sharded checkpoint to its shards. The caller closes the result.
func IndexPath(path string) (*File, error) {
	var opened File
	open := func(path string) (io.ReaderAt, int64, error) {
		file, size, err := Open(path)
		if err == nil {
			opened.opened = append(opened.opened, file)
		}
		return file, size, err
	}
	r, size, err := open(path)
	if err != nil {
		return nil, err
	}
	// Links are followed, since in Hugging Face's cache each shard is a link out of its folder.
	folder, _ := filepath.Split(path)
	f, err := IndexWith(r, size, func(shard string) (io.ReaderAt, int64, error) {
		opened.shards = append(opened.shards, shard)
		return open(folder + shard)
	})
	if err != nil {
		opened.Close()
		return nil, err
	}
	f.opened, f.shards = opened.opened, opened.shards
	return f, nil
}

// Shards returns the names of the files that IndexPath followed an index to.
func (f *File) Shards() []string { return slices.Sorted(slices.Values(f.shards)) }

// Close closes the files that IndexPath opened.
func (f *File) Close() {
	for _, file := range f.opened {
		_ = file.Close()
	}
}

// Index reads a file's headers, and checks them against its size. The kind is read
// from the content. A file in which everything would be left out is an error.
func Index(r io.ReaderAt, size int64) (*File, error) { return IndexWith(r, size, nil) }

// IndexWith is [Index] that also reads a sharded checkpoint by its index.
func IndexWith(r io.ReaderAt, size int64, open ShardOpener) (*File, error) {
	f, err := index(r, size, open)
	switch {
	case err != nil:
		return nil, err
	case len(f.Arrays) == 0 && len(f.LeftOut) > 0:
		return nil, f.LeftOut[0].err()
	}
	return f, f.checkNames()
}

func index(r io.ReaderAt, size int64, open ShardOpener) (*File, error) {
	if size <= 0 {
		return nil, errors.New("the file is empty")
	}
	head := make([]byte, min(size, 64))
	if err := readAt(r, head, 0); err != nil {
		return nil, err
	}
	switch {
	case bytes.HasPrefix(head, []byte(npyMagic)):
		a, err := indexNPY(&Data{Size: size, at: r})
		return &File{Kind: NPY, Arrays: []*Array{a}}, err
	case len(head) > 8 && head[8] == '{' && bytes.Equal(head[4:8], []byte{0, 0, 0, 0}):
		return indexSafetensors(r, size)
	case bytes.HasPrefix(head, []byte("PK")):
		return indexZip(r, size)
	case head[0] == pickleProto && bytes.Contains(head, []byte(legacyMagic)):
		return indexLegacyCheckpoint(r, size)
	case bytes.HasPrefix(trimJSON(head), []byte("{")):
		return indexShards(r, size, open)
	}
	return nil, diagnose(head)
}

func indexZip(r io.ReaderAt, size int64) (*File, error) {
	z, err := archive.Open(r, size)
	if err != nil {
		return nil, err
	}
	switch root := z.Root(); {
	case z.Entry(root+"constants.pkl") != nil || z.Entry(root+"archive_format") != nil:
		return nil, errors.WithStack(ErrModel)
	case z.Entry(root+"data.pkl") != nil:
		return indexCheckpoint(z)
	}
	return indexNPZ(z)
}

// ErrUnknown is the error for a file of no kind that Index recognises.
var ErrUnknown = errors.New("this is not an npy, npz, safetensors or torch.save file")

// ErrModel is the error for a model's file.
var ErrModel = errors.New("this is a model, not a file of arrays; open it with model.Load")

func diagnose(head []byte) error {
	switch text := bytes.TrimSpace(head); {
	case bytes.HasPrefix(text, []byte("version https://git-lfs")):
		return errors.New("this is a Git LFS pointer, not the file itself; run `git lfs pull`")
	case bytes.HasPrefix(text, []byte("<")):
		return errors.New("this is an HTML or XML page, perhaps a failed download; download the file again")
	case file.StartsGGUF(head):
		return errors.WithStack(file.ErrGGUF)
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return errors.New("this is a gzip file; unpack it first")
	case head[0] == pickleProto:
		return errors.New("this looks like a plain Python pickle; save the arrays with numpy.savez, torch.save or safetensors")
	}
	return ErrUnknown
}

func (f *File) checkNames() error {
	seen := make(map[string]bool, len(f.Arrays))
	for _, a := range f.Arrays {
		if len(a.Name) > MaxNameBytes {
			return errors.Errorf("the name %.40q... is past the limit of %d bytes", a.Name, MaxNameBytes)
		}
		if seen[a.Name] {
			return errors.Errorf("two arrays are named %q", a.Name)
		}
		seen[a.Name] = true
	}
	return nil
}

var errTooManyArrays = errors.Errorf("the file holds more than the limit of %d arrays", MaxArrays)

// byteSize returns the size of a dense array, or an error if none could have this shape.
func byteSize(t tensor.DType, shape []int) (int64, error) {
	if len(shape) > tensor.MaxRank {
		return 0, errors.Errorf("%d dimensions are past the limit of %d", len(shape), tensor.MaxRank)
	}
	size, ifNotEmpty := int64(t.Size()), int64(t.Size())
	for _, n := range shape {
		if n < 0 || int64(n) > math.MaxInt64/ifNotEmpty {
			return 0, errors.Errorf("the shape %v is impossible", shape)
		}
		size *= int64(n)
		ifNotEmpty *= int64(max(n, 1))
	}
	return size, nil
}

func readAt(r io.ReaderAt, dst []byte, offset int64) error {
	return readFull(io.NewSectionReader(r, offset, int64(len(dst))), dst)
}

func readFull(r io.Reader, dst []byte) error {
	_, err := io.ReadFull(r, dst)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the file is cut short; copy or download it again")
	}
	return errors.WithStack(err)
}
