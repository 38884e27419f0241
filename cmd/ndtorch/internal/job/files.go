package job

import (
	"context"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
)

// file is an open input.
type file struct {
	Named
	source source.Source
	open   opener
	stamps []progress.Stamp // for each of its files, as it was before any row was read
}

type opener func(source.Options) (source.Source, error)

// addFile opens an input, and takes its ids if it is the first to have any.
func (j *job) addFile(in Named, open opener) (*source.About, error) {
	opts := j.Source
	// Where results are awaited, rows do not wait to fill a batch. Otherwise batches repeat from run to run.
	opts.Live = in.Value == source.Standard && j.Output == source.Standard && len(j.Inputs) == 1 && !opts.Whole && regularFile(opts.Stdin) == nil
	before := j.stampOf(in.Value)
	s, err := open(opts)
	if err != nil {
		return nil, err
	}
	f, about := file{Named: in, source: s, open: open}, s.About()
	for i := range about.Files {
		if f.path(i) == in.Value { // Its start has been read by now.
			f.stamps = append(f.stamps, before)
		} else {
			f.stamps = append(f.stamps, j.stampOf(f.path(i)))
		}
	}
	j.files = append(j.files, f)
	if about.IDName != "" && j.ids < 0 {
		j.ids, j.idName, j.idType = len(j.sources), about.IDName, about.IDType
	}
	if f.hasRows() {
		j.sources = append(j.sources, s)
	}
	return about, nil
}

// dir returns the folder within which the source names its files.
func (f file) dir() string {
	if f.source.About().Folder != nil {
		return f.Value
	}
	return filepath.Dir(f.Value)
}

// path returns that of one of the source's files.
func (f file) path(i int) string {
	about := f.source.About()
	if about.Folder == nil && about.Files[i] == filepath.Base(f.Value) {
		return f.Value
	}
	return filepath.Join(f.dir(), about.Files[i])
}

// regularFile returns what a standard stream is redirected to, or nil if that is not a file.
func regularFile(stream any) fs.FileInfo {
	f, _ := stream.(*os.File)
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
		return info
	}
	return nil
}

func (j *job) checkID() error {
	if j.Source.IDColumn != "" && j.ids < 0 {
		return errors.Errorf("no input has a column, key or array named %q", j.Source.IDColumn)
	}
	return nil
}

// hasRows is false for a file of arrays that are the same in every call.
func (f file) hasRows() bool {
	about := f.source.About()
	return len(about.Constants) == 0 || len(about.Fields) > 0 || about.IDName != ""
}

// countRows returns -1 for a file with no rows to count, and for one that would
// have to be read, unless that is wanted.
func (f file) countRows(ctx context.Context, opts source.Options, read bool) (int, error) {
	switch rows := f.source.About().Rows; {
	case !f.hasRows():
		return -1, nil
	case rows >= 0 || !read:
		return rows, nil
	}
	opts.Note = func(string, ...any) {}
	again, err := f.open(opts)
	if err != nil {
		return 0, err
	}
	defer again.Close()
	rows, err := skip(ctx, again, math.MaxInt)
	if again.About().Recounted { // A row anywhere in the file moves the shards' ends.
		f.source.About().Recounted = true
	}
	return rows, err
}

// findShard sets the rows to write, and the first row to read.
func (j *job) findShard(ctx context.Context) error {
	first := ""
	for _, f := range j.files {
		rows, err := f.countRows(ctx, j.Source, j.Shards > 1)
		switch {
		case err != nil:
			return err
		case rows < 0:
		case rows == 0:
			return errors.Wrap(source.ErrNoRows, f.Value)
		case j.total >= 0 && rows != j.total:
			return errors.Errorf("%s has %d rows and %s has %d; if they are not rows, use --batch-size 0", first, j.total, f.Value, rows)
		default:
			first, j.total = f.Value, rows
		}
	}
	j.end = math.MaxInt
	if j.Shards > 1 {
		j.begin, j.end = j.total*j.Shard/j.Shards, j.total*(j.Shard+1)/j.Shards
	}
	start, _ := j.work.span(j.begin, j.end)
	j.point.Next = max(j.point.Next, start)
	return nil
}

func (j *job) skipRows(ctx context.Context, n int) error {
	for _, s := range j.sources {
		if _, err := skip(ctx, s, n); err != nil {
			return err
		}
	}
	return nil
}

// skip is Source.Skip that can be cancelled.
func skip(ctx context.Context, s source.Source, n int) (done int, err error) {
	for step := 1; step > 0 && err == nil; done += step {
		if step, err = s.Skip(min(n-done, 1<<16)); err == nil {
			err = ctx.Err()
		}
	}
	return done, err
}
