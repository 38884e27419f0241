// Package sink writes a batch job's results as npy, npz, CSV or JSON Lines.
package sink

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
	"github.com/ndtorch/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Result is what one call gave.
type Result struct {
	Outputs []rows.Output
	IDs     []source.ID // one for each row, if the input has them
	text    []byte
}

// Options describe the job.
type Options struct {
	IDName   string // "" if rows have no id
	NoHeader bool   // the file continues another
}

// encoder is a file format.
type encoder interface {
	encode(*Result) error
	write(*Result) error
	finish() error
	close()
}

// Sink is a file being written. It has no name until Commit.
type Sink struct {
	path    string
	file    *atomicfile.File
	encoder encoder
	text    bool
	ragged  bool          // rows may differ in shape
	first   []rows.Output // without their data
}

// Check refuses a path whose extension names no format.
func Check(path string) error {
	if !slices.Contains([]string{".npy", ".npz", ".csv", ".jsonl", ".ndjson"}, extension(path)) {
		return errors.Errorf("the name %q must end in .npy, .npz, .csv or .jsonl", path)
	}
	return nil
}

func extension(path string) string { return strings.ToLower(filepath.Ext(path)) }

// Create starts a file in the format that its extension names.
func Create(path string, opts Options) (*Sink, error) {
	if err := Check(path); err != nil {
		return nil, err
	}
	file, err := atomicfile.Create(path)
	if err != nil {
		return nil, errors.Wrapf(err, "write %s", path)
	}
	s := &Sink{path: path, file: file}
	switch extension(path) {
	case ".npy":
		s.encoder = &npy{file: file.File}
	case ".npz":
		s.encoder = &npz{file: file.File, idName: opts.IDName}
	case ".csv":
		s.encoder, s.text = &csv{lines: newLines(file), opts: opts}, true
	default:
		s.encoder, s.text, s.ragged = &jsonLines{newLines(file), opts.IDName}, true, true
	}
	return s, nil
}

// Stored returns the type to which a tensor must be converted for this file.
func (s *Sink) Stored(t tensor.DType) tensor.DType {
	if t.Kind() == tensor.Float && !element.Supported(t) && (s.text || t != tensor.Float16) {
		return tensor.Float32
	}
	return t
}

// Encode does the part of writing r that needs no order. It is safe to share.
func (s *Sink) Encode(r *Result) error { return s.encoder.encode(r) }

// Write adds an encoded result to the file.
func (s *Sink) Write(r *Result) error {
	if s.first == nil {
		for _, o := range r.Outputs {
			s.first = append(s.first, rows.Output{Name: o.Name, Dense: tensor.Dense{Type: tensor.Type{DType: o.DType, Shape: slices.Clone(o.Shape)}}})
		}
	}
	if !s.ragged && !slices.EqualFunc(s.first, r.Outputs, alike) {
		return errors.Errorf("the model's outputs changed from %s to %s; only .jsonl can hold rows that differ", describe(s.first), describe(r.Outputs))
	}
	return s.wrap(s.encoder.write(r))
}

func alike(a, b rows.Output) bool {
	return a.Name == b.Name && a.DType == b.DType && slices.Equal(a.Row().Shape, b.Row().Shape)
}

func describe(outputs []rows.Output) string {
	parts := make([]string, len(outputs))
	for i, o := range outputs {
		parts[i] = fmt.Sprintf("%s (%s %v)", o.Name, o.DType, o.Shape)
	}
	return strings.Join(parts, ", ")
}

// Started reports whether a result has been written, if only one of no rows.
func (s *Sink) Started() bool { return s.first != nil }

// Commit gives a started file its name, unless ctx ends first.
func (s *Sink) Commit(ctx context.Context) error {
	if err := cmp.Or(s.encoder.finish(), ctx.Err()); err != nil {
		return s.wrap(err)
	}
	return s.wrap(s.file.CloseAtomicallyReplace())
}

// Close removes the file unless it was committed.
func (s *Sink) Close() {
	s.encoder.close()
	_ = s.file.Cleanup()
}

// wrap names the user's file in place of the hidden one.
func (s *Sink) wrap(err error) error {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return errors.Wrapf(err, "write %s", s.path)
}
