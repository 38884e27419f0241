package job

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
)

func (j *job) openProgress(ctx context.Context) error {
	model, err := j.modelFiles()
	if err != nil {
		return err
	}
	job := progress.Job{Flags: map[string]string{}, Reads: model}
	maps.Copy(job.Flags, j.Flags)
	if job.Flags["task"] = string(j.Task); j.Task == task.Predict { // Another version might choose otherwise.
		job.Flags["batch-size"] = strconv.Itoa(j.BatchSize)
	}
	for _, f := range j.files {
		files := progress.Files{What: "the input " + f.Value, Dir: f.dir(), Names: f.source.About().Files}
		if job.Reads = append(job.Reads, files); f.Name != "" {
			job.Flags["input"] += f.Name + "="
		}
	}
	if j.progress, err = progress.Open(ctx, j.Output, job); err != nil {
		return err
	}
	j.store = j.progress
	j.point, _ = j.progress.Point()
	j.point.AtBadRow = false
	return nil
}

// errStartAgain means that the progress was of no use, and is gone.
var errStartAgain = errors.New("the job must start again")

// goOn accepts the saved rows, once the inputs have been read up to their end.
func (j *job) goOn() error {
	if j.progress == nil {
		return nil
	}
	if j.progress.Outdated() {
		guarded, same, err := j.sink.Review()
		if err != nil {
			return err
		}
		if !same || slices.ContainsFunc(j.sources, func(s source.Source) bool { return s.About().Recounted }) {
			return j.startAgain()
		}
		j.point.Guarded = guarded
	}
	if _, saved := j.progress.Point(); saved {
		j.Source.Note("resuming after %d rows", j.point.Written+j.point.Skipped)
	}
	return nil
}

func (j *job) startAgain() error {
	j.Source.Note("starting from the first row, since the older ndtorch that began this job could give it other rows or ids")
	j.progress.Discard()
	return errStartAgain
}

// modelFiles lists those of the model, and then those of any adapter.
func (j *job) modelFiles() ([]progress.Files, error) {
	model, err := filesOf("the model", j.Model)
	if err != nil || j.Adapter == "" {
		return []progress.Files{model}, err
	}
	adapter, err := filesOf("the adapter", j.Adapter)
	return []progress.Files{model, adapter}, err
}

// filesOf leaves out what no loader reads, since Python may add a README to a folder in the cache.
func filesOf(what, path string) (progress.Files, error) {
	files := progress.Files{What: what, Dir: path}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		files.Dir, files.Names = filepath.Dir(path), []string{filepath.Base(path)}
		return files, errors.WithStack(err)
	}
	read := []string{".json", ".safetensors", ".bin", ".pt2", ".txt", ".jinja"}
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
		case entry.IsDir() && (name[0] < '0' || name[0] > '9'): // sentence-transformers numbers its modules' folders
			return fs.SkipDir
		case slices.Contains(read, filepath.Ext(name)) && !strings.HasPrefix(entry.Name(), "."):
			files.Names = append(files.Names, name)
		}
		return err
	})
	return files, errors.WithStack(err)
}

// saveGap is the time until the next save, given how long this run has lasted. It starts short, so that even brief
// runs get on. It then grows, since on a virtual machine each sync slows the cores for longer than it takes itself.
var saveGap = func(ran time.Duration) time.Duration { return min(max(ran, 100*time.Millisecond), 2*time.Second) }

// save checks that the inputs are as they were, and keeps any progress, if it is time to or the job is ending.
func (j *job) save(ending bool) (err error) {
	start := time.Now()
	if !j.sink.Started() || !ending && start.Before(j.saveAt) {
		return nil
	}
	if j.firstSave.IsZero() {
		j.firstSave = start
	}
	defer func() { j.saveAt = time.Now().Add(saveGap(start.Sub(j.firstSave))) }()
	if err := j.checkRowsRead(); err != nil || j.progress == nil {
		return err
	}
	if j.point.Output, err = j.sink.Flush(); err != nil {
		return err
	}
	return j.sink.Wrap(j.progress.Save(j.point))
}

// noteProgress follows an error.
func (j *job) noteProgress() {
	if j.progress != nil {
		if _, saved := j.progress.Point(); saved {
			j.Source.Note("the progress is kept in %s; the same command goes on from there", j.progress.Dir())
		}
	}
}
