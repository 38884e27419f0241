package source

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/arrayfile"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/file/parquetfile"
)

// Standard is the path that stands for standard input, or for standard output.
const Standard = "-"

const standardName = "standard input"

// NameOf returns what messages call an input.
func NameOf(path string) string { return originOf(path, Options{}).name }

var (
	tableFormats   = []string{"csv", "tsv", "txt"}
	jsonFormats    = []string{"jsonl", "ndjson", "json"}
	parquetFormats = []string{"parquet", "parq", "pq"}
	arrayFormats   = []string{"npy", "npz", "safetensors"}
)

// origin is a file or standard input, with what its name says of it.
type origin struct {
	path, name          string // The name is for messages.
	format, compression string // extensions, without their dots
	opts                Options
}

func originOf(path string, opts Options) origin {
	o, rest := origin{path: path, name: path, opts: opts}, strings.ToLower(path)
	if path == Standard {
		o.name, rest = standardName, "."+strings.ToLower(cmp.Or(opts.StdinFormat, "jsonl"))
	}
	if ext := filepath.Ext(rest); ext == ".gz" || ext == ".zst" {
		o.compression, rest = ext[1:], strings.TrimSuffix(rest, ext)
	}
	if !strings.HasSuffix(path, ".safetensors.index.json") {
		o.format = strings.TrimPrefix(filepath.Ext(rest), ".")
	}
	return o
}

func (o origin) in(formats []string) bool { return slices.Contains(formats, o.format) }

// CheckFormat refuses a name that cannot be Options.StdinFormat.
func CheckFormat(name string) error {
	if !originOf(Standard, Options{StdinFormat: name}).in(slices.Concat(tableFormats, jsonFormats, parquetFormats, arrayFormats)) {
		return errors.Errorf("%q is not jsonl, csv, tsv, txt, parquet, npy, npz or safetensors, with or without .gz or .zst", name)
	}
	return nil
}

// HoldsArrays reports whether a path is named as a file of arrays.
func HoldsArrays(path string, opts Options) bool { return originOf(path, opts).in(arrayFormats) }

// Open opens path to supply some of the inputs, of which there is at least one. A
// file that has names supplies those that match; any other supplies the first.
func Open(path string, inputs []Input, opts Options) (Source, error) {
	return open(path, opts, func(o origin, folder bool) (Source, error) {
		switch {
		case folder:
			s, err := openImages(path, inputs[0], opts)
			if errors.Is(err, errNoImages) {
				if s, err = openParts(path, numbersFor(inputs), opts); errors.Is(err, errNoParts) {
					err = errors.Errorf("%v, and no Parquet files", errNoImages)
				}
			}
			return s, err
		case o.in(tableFormats):
			return o.openText(func(t *text) (Source, error) { return newTable(t, inputs[0], opts) })
		case o.in(jsonFormats):
			return o.openText(func(t *text) (Source, error) { return newJSONLines(t, inputs, opts) })
		case imageExtensions["."+o.format]:
			return nil, errNameTheFolder
		}
		return o.openBinary(numbersFor(inputs), func(unpacked *os.File) (Source, error) { return openArrays(o, unpacked, inputs) })
	})
}

// OpenTexts opens path to supply the texts in some columns.
func OpenTexts(path string, columns []TextColumn, opts Options) (Source, error) {
	return open(path, opts, func(o origin, folder bool) (Source, error) {
		switch {
		case folder:
			return openParts(path, textsFor(columns), opts)
		case o.format == "txt":
			return o.openText(func(t *text) (Source, error) { return newPlainLines(t, columns, opts) })
		case o.in(tableFormats):
			return o.openText(func(t *text) (Source, error) { return newTextTable(t, columns, opts) })
		case o.in(jsonFormats):
			return o.openText(func(t *text) (Source, error) { return newJSONTexts(t, columns, opts) })
		}
		return o.openBinary(textsFor(columns), func(*os.File) (Source, error) {
			return nil, errors.New("the model takes text, but this is not Parquet, and its name does not end in .csv, .tsv, .jsonl or .txt")
		})
	})
}

// OpenImageFiles opens a folder to supply each image's path, as a text.
func OpenImageFiles(path string, opts Options) (Source, error) {
	return open(path, opts, func(_ origin, folder bool) (Source, error) {
		if !folder {
			return nil, errNameTheFolder
		}
		return findImages(path, opts)
	})
}

func open(path string, opts Options, choose func(o origin, folder bool) (Source, error)) (Source, error) {
	o, folder := originOf(path, opts), false
	if path != Standard {
		info, err := os.Stat(path)
		if err != nil {
			return nil, errors.WithStack(err)
		}
		folder = info.IsDir()
	}
	s, err := choose(o, folder)
	if err == nil && s.About().Files == nil {
		s.About().Files = []string{filepath.Base(path)}
	}
	return s, errors.Wrap(err, o.name)
}

// stream returns the bytes, unpacked.
func (o origin) stream() (io.ReadCloser, error) {
	var file io.ReadCloser
	if o.path == Standard {
		file = newPipe(o.opts.Stdin, o.opts.Done)
	} else if f, _, err := arrayfile.Open(o.path); err != nil {
		return nil, err
	} else {
		file = f
	}
	var r io.Reader = bufio.NewReaderSize(file, 256<<10)
	var err error
	switch o.compression {
	case "gz":
		r, err = gzip.NewReader(r)
	case "zst": // This way it starts no goroutine, and needs no closing.
		r, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1))
	}
	if err != nil {
		_ = file.Close()
	}
	return unpacked{r, file, o.compression}, unpackError(err, o.compression)
}

type unpacked struct {
	io.Reader
	io.Closer
	compression string
}

func (u unpacked) Read(b []byte) (int, error) {
	n, err := u.Reader.Read(b)
	if u.compression != "" && !errors.Is(err, io.EOF) && !errors.Is(err, context.Canceled) {
		err = unpackError(err, u.compression)
	}
	return n, err
}

func unpackError(err error, compression string) error {
	if err == nil {
		return nil
	}
	return errors.Errorf("the file is damaged or cut short, or is not a .%s file: %v", compression, err)
}

// openBinary opens Parquet, which it knows by its content, and leaves other files to otherwise. These
// formats are not read from start to end, so a stream is first unpacked into a scratch file.
func (o origin) openBinary(bind binder, otherwise func(unpacked *os.File) (Source, error)) (_ Source, err error) {
	var file, scratch *os.File
	if o.path != Standard {
		if file, _, err = arrayfile.Open(o.path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	// A name such as x.parquet.gz often only says how the pages are compressed.
	if file == nil || o.compression != "" && !parquetfile.Is(file) {
		if scratch, err = o.unpack(); err != nil {
			return nil, err
		}
		file = scratch
	}
	var s Source
	if parquetfile.Is(file) {
		s, err = openParquet([]part{{name: o.name, unpacked: scratch}}, bind, o.opts)
	} else if s, err = otherwise(scratch); err != nil && o.in(parquetFormats) {
		err = errors.New("the file is damaged or empty, or is not Parquet; write or copy it again")
	}
	if err != nil && scratch != nil {
		_ = scratch.Close()
	}
	return s, err
}

func (o origin) unpack() (*os.File, error) {
	r, err := o.stream()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	scratch, err := atomicfile.Scratch("")
	if err != nil {
		return nil, err
	}
	if _, err := io.Copy(scratch, r); err != nil {
		_ = scratch.Close()
		return nil, errors.Wrap(err, "unpack it into the folder of temporary files")
	}
	return scratch, nil
}
