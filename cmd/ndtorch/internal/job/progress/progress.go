// Package progress keeps a job's unfinished output in a folder beside it, so that the job can go on
// after a kill, a full disk or a power cut.
//
// The folder's files are only appended to. A save syncs them, and then replaces progress.json, which
// has their lengths. Whatever lies past those lengths is cut off when the job goes on.
package progress

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/file/atomicfile"
)

// version is that of progress.json, and of the other files' contents.
const version = 2

// Version 1 has the same form, but for its count of guarded cells. Some inputs then had other rows or ids.
const oldestVersion = 1

const recordName, lockName = "progress.json", "lock"

// Counts are of a job's rows.
type Counts struct {
	Written int `json:"written"`
	Skipped int `json:"skipped"`
	Cut     int `json:"cut"`     // of those written, the texts that were cut
	Guarded int `json:"guarded"` // the cells of a CSV file that got a quote, so that they do not run as formulas
}

// Point is how far a job has come.
type Point struct {
	Next int `json:"next_row"`
	Counts
	Output sink.State `json:"output"`
	// AtBadRow means that a bad row ended the job, whose message advised --skip-bad-rows.
	AtBadRow bool `json:"at_bad_row,omitempty"`
}

// record is progress.json.
type record struct {
	Version int `json:"version"`
	identity
	Point
	Lengths  map[string]int64 `json:"lengths"`
	Finished bool             `json:"finished,omitempty"` // All that is left is to give the output its name.
}

// Folder is the progress of one job, locked. It is a [sink.Store].
type Folder struct {
	dir, target string
	lock        *flock.Flock
	record      record
	saved       bool
	files       map[string]*os.File
}

// DirOf returns the folder that has the progress of a job with this output.
func DirOf(output string) string {
	return filepath.Join(filepath.Dir(output), "."+filepath.Base(output)+".progress")
}

// Open takes over a job's progress, or starts it. Close the folder when done.
func Open(ctx context.Context, output string, job Job) (*Folder, error) {
	target, err := atomicfile.Target(output)
	if err != nil {
		return nil, errors.Wrapf(err, "write %s", output)
	}
	atomicfile.Sweep(target) // after a run without progress
	f := &Folder{dir: DirOf(target), target: target, files: map[string]*os.File{}}
	if err := f.take(); err != nil {
		return nil, err
	}
	if err := f.load(ctx, job); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func (f *Folder) take() error {
	if err := os.Mkdir(f.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return errors.Wrap(err, "keep the progress")
	}
	f.lock = flock.New(filepath.Join(f.dir, lockName), flock.SetFlag(os.O_CREATE|os.O_RDWR))
	locked, err := f.lock.TryLock()
	if err != nil {
		return errors.Wrap(err, "lock the progress")
	} else if locked {
		// A job that has just ended may have removed the file that was locked.
		held, _ := f.lock.Stat()
		if named, _ := os.Stat(f.lock.Path()); os.SameFile(held, named) {
			return nil
		}
		_ = f.lock.Close()
	}
	return errors.Errorf("another process is running the job that writes %s; wait for it, or end it", f.target)
}

func (f *Folder) load(ctx context.Context, job Job) error {
	data, err := os.ReadFile(filepath.Join(f.dir, recordName))
	if f.saved = !errors.Is(err, fs.ErrNotExist); f.saved {
		if err == nil {
			f.record, err = parseRecord(data)
		}
		if err != nil {
			return f.refuse(err)
		}
	}
	now, err := job.identify(ctx, f.record.identity)
	if err == nil && f.saved && f.Outdated() {
		err = job.relist(ctx, f.record.identity, now)
	}
	if err != nil {
		return err
	}
	if !f.saved {
		f.record = record{Version: version, identity: now, Lengths: map[string]int64{}}
		f.record.Counts, f.record.Finished = readMark(f.target, now)
	} else if change := f.record.changeTo(now, f.record.AtBadRow); change != "" {
		return errors.Errorf("the job cannot go on, since %s; undo that, or remove %s to start again", change, f.dir)
	}
	f.record.identity = now
	return f.rewind()
}

func parseRecord(data []byte) (r record, _ error) {
	var head struct{ Version int }
	if json.Unmarshal(data, &head) == nil && head.Version > version {
		return r, errors.Errorf("it has version %d and this ndtorch reads version %d, so it needs the newer ndtorch that wrote it", head.Version, version)
	}
	err := json.Unmarshal(data, &r)
	if err != nil || r.Version < oldestVersion || r.Lengths == nil || r.Output.Columns == nil || min(r.Next, r.Written, r.Skipped) < 0 {
		return r, errors.New(recordName + " is damaged")
	}
	return r, nil
}

func (f *Folder) refuse(why error) error {
	return errors.Errorf("the progress in %s cannot be used: %v; remove that folder to start again", f.dir, why)
}

// rewind makes the files what they were at the last save.
func (f *Folder) rewind() error {
	for name, length := range f.record.Lengths {
		info, err := os.Stat(filepath.Join(f.dir, name))
		switch {
		case f.record.Finished && errors.Is(err, fs.ErrNotExist) && f.hasOutputOf(length):
			delete(f.record.Lengths, name) // It has its name already.
		case err != nil || info.Size() < length || length < 0 || name != filepath.Base(name):
			return f.refuse(errors.Errorf("its file %q is missing or cut short", name))
		default:
			if err := os.Truncate(filepath.Join(f.dir, name), length); err != nil {
				return errors.WithStack(err)
			}
		}
	}
	return f.sweep()
}

func (f *Folder) hasOutputOf(length int64) bool {
	info, err := os.Stat(f.target)
	return err == nil && info.Size() == length
}

// sweep removes the files that the last save does not list.
func (f *Folder) sweep() error {
	entries, err := os.ReadDir(f.dir)
	for _, entry := range entries {
		if _, listed := f.record.Lengths[entry.Name()]; !listed && entry.Name() != recordName && entry.Name() != lockName {
			err = cmp.Or(err, os.Remove(filepath.Join(f.dir, entry.Name())))
		}
	}
	return errors.WithStack(err)
}

// Point returns where the job goes on.
func (f *Folder) Point() Point { return f.record.Point }

// Saved reports whether there is any progress to go on from.
func (f *Folder) Saved() bool { return f.saved }

// Outdated reports whether the point is of version 1. Its rows may be kept only if they are those that the
// job would write now, and the next save says that they are.
func (f *Folder) Outdated() bool { return f.record.Version < version }

// Discard has Close remove the progress.
func (f *Folder) Discard() { f.saved = false }

// Finished reports whether an earlier run did every row, so that only Commit is left.
func (f *Folder) Finished() bool { return f.record.Finished }

// Dir returns the folder's path.
func (f *Folder) Dir() string { return f.dir }

// Open returns one of the folder's files, at its end.
func (f *Folder) Open(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(f.dir, name), os.O_CREATE|os.O_RDWR, 0o666)
	if err == nil {
		f.files[name] = file
		_, err = file.Seek(0, io.SeekEnd)
	}
	return file, errors.WithStack(err)
}

// Remove leaves a file on the disk until the next save, since the last one may need it.
func (f *Folder) Remove(name string) {
	_ = f.files[name].Close()
	delete(f.files, name)
	delete(f.record.Lengths, name)
}

// Save makes a point last, along with the files as they are.
func (f *Folder) Save(p Point) error {
	for name, file := range f.files {
		length, err := file.Seek(0, io.SeekCurrent)
		if old, listed := f.record.Lengths[name]; err == nil && (!listed || old != length || f.record.Finished) {
			err = file.Sync()
		}
		if err != nil {
			return errors.WithStack(err)
		}
		f.record.Lengths[name] = length
	}
	f.record.Point, f.record.Version = p, version
	data, err := json.MarshalIndent(f.record, "", "  ")
	if err == nil {
		err = atomicfile.Write(filepath.Join(f.dir, recordName), data)
	}
	if err == nil && !f.saved {
		err = syncDir(filepath.Dir(f.dir))
	}
	if err != nil {
		return errors.WithStack(err)
	}
	f.saved = true
	if err := syncDir(f.dir); err != nil {
		return err
	}
	return f.sweep()
}

// Commit gives the output its name. Close then removes the folder.
func (f *Folder) Commit() error {
	if !f.record.Finished {
		for name := range f.files {
			if name != sink.Output {
				f.Remove(name)
			}
		}
		f.record.Lengths, f.record.Finished = map[string]int64{}, true
		if err := f.Save(f.record.Point); err != nil {
			return err
		}
	}
	if _, waits := f.record.Lengths[sink.Output]; waits {
		output := filepath.Join(f.dir, sink.Output)
		writeMark(output, f.record)
		if old, err := os.Stat(f.target); err == nil {
			if err := os.Chmod(output, old.Mode().Perm()); err != nil {
				return errors.WithStack(err)
			}
		}
		if err := os.Rename(output, f.target); err != nil {
			return errors.WithStack(err)
		}
	}
	if err := syncDir(filepath.Dir(f.target)); err != nil {
		return err
	}
	f.saved = false
	return nil
}

// Close frees the lock, and removes the folder unless it has progress to go on from.
func (f *Folder) Close() {
	for _, file := range f.files {
		_ = file.Close()
	}
	if !f.saved { // The lock goes last, since another process may start as soon as it is gone.
		f.record.Lengths = nil
		_ = cmp.Or(os.Remove(filepath.Join(f.dir, recordName)), f.sweep(), os.Remove(f.lock.Path()))
	}
	_ = f.lock.Close()
	if !f.saved {
		_ = os.Remove(f.dir)
	}
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return errors.WithStack(err)
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, syscall.ENOTSUP) { // as on some network file systems
		return errors.WithStack(err)
	}
	return nil
}
