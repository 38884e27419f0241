// Package sink writes a batch job's results as npy, npz, Parquet, CSV or JSON Lines, or as subtitles.
package sink

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/element"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Options describe the job.
type Options struct {
	Name          string // of the output, for messages
	Format        string // as FormatOf gives it
	IDName        string // "" if rows have no id
	IDType        tensor.DType
	NoHeader      bool // the file continues another
	RowGroupBytes int64
	// Stream, if set, gets the lines of a text format as they come, in place of the store.
	Stream io.Writer
}

// State is what a sink needs, besides its store's files, to go on where another stopped.
type State struct {
	Columns   []Layout `json:"columns"` // with the rows so far
	RowGroups int      `json:"row_groups,omitempty"`
}

// encoder is a file format.
type encoder interface {
	encode(*Result) error
	write(*Result) error // The sink's state does not count the result yet.
	finish() error
}

// Sink is a file being written. It has no name until Commit.
type Sink struct {
	Options
	files   files
	state   State
	encoder encoder
}

// FormatOf returns the format that a file's extension names, or "".
func FormatOf(path string) string {
	format := strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), ".")
	if format == "ndjson" {
		return "jsonl"
	} else if slices.Contains([]string{"npy", "npz", "parquet", "csv", "jsonl"}, format) || IsSubtitles(format) {
		return format
	}
	return ""
}

// New returns a sink that goes on from a state, which at first is the zero one.
func New(store Store, state State, opts Options) *Sink {
	s := &Sink{Options: opts, files: files{store, map[string]*file{}}, state: state}
	switch opts.Format {
	case "npy":
		s.encoder = npy{s}
	case "npz":
		s.encoder = npz{s}
	case "parquet":
		s.encoder = parquet{s}
	case "csv":
		s.encoder = csv{lines{s}}
	case "srt", "vtt":
		s.encoder = subtitles{lines{s}}
	default:
		s.encoder = jsonLines{lines{s}}
	}
	return s
}

// Stored returns the type to which a tensor must be converted for this file.
func (s *Sink) Stored(t tensor.DType) tensor.DType {
	if numpy := s.Format == "npy" || s.Format == "npz"; t.Kind() == tensor.Float && !element.Supported(t) && (!numpy || t != tensor.Float16) {
		return tensor.Float32
	}
	return t
}

// CheckID refuses an id that the file cannot hold beside the others.
func (s *Sink) CheckID(id source.ID) error {
	if s.Format != "parquet" {
		return nil
	}
	_, err := stageID(make([]byte, 0, 64), id, s.IDType)
	return err
}

// Encode does the part of writing r that needs no order. It is safe to share.
func (s *Sink) Encode(r *Result) error { return s.encoder.encode(r) }

// Write adds an encoded result to the file.
func (s *Sink) Write(r *Result) error {
	layouts := layoutsOf(r.Columns)
	if !s.fits(layouts) {
		return errors.Errorf("the model's outputs changed from %s to %s; only .jsonl and .parquet can hold rows that differ in size", describe(s.state.Columns), describe(layouts))
	}
	if err := s.encoder.write(r); err != nil {
		return s.Wrap(err)
	}
	for i, l := range layouts {
		if s.Started() && s.Format != "jsonl" && len(l.Shape) > 0 {
			l.Shape[0] += s.state.Columns[i].Shape[0]
		}
	}
	s.state.Columns = layouts
	return nil
}

// fits reports whether the file can hold such rows after those that it has.
func (s *Sink) fits(layouts []Layout) bool {
	return !s.Started() || s.Format == "jsonl" || slices.EqualFunc(s.state.Columns, layouts, s.alike)
}

func (s *Sink) alike(a, b Layout) bool {
	shaped := slices.Equal(a.row(), b.row()) || s.Format == "parquet" && len(a.Shape) == len(b.Shape)
	return a.Name == b.Name && a.DType == b.DType && shaped
}

// Started reports whether a result has been written, if only one of no rows.
func (s *Sink) Started() bool { return s.state.Columns != nil }

// Flush hands all that was written to the store's files, and returns the state that goes with them.
func (s *Sink) Flush() (State, error) { return s.state, s.Wrap(s.files.flush()) }

// Commit gives a started file its name, unless ctx ends first.
func (s *Sink) Commit(ctx context.Context) error {
	if err := cmp.Or(s.encoder.finish(), s.files.flush(), ctx.Err()); err != nil {
		return s.Wrap(err)
	}
	return s.Wrap(s.files.Commit())
}

// Wrap names the user's file in an error, in place of a hidden one.
func (s *Sink) Wrap(err error) error {
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		err = pathErr.Err
	}
	return errors.Wrapf(err, "write %s", s.Name)
}
