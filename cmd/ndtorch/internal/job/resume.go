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
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
)

func (j *job) openProgress(ctx context.Context) error {
	model, err := modelFiles(j.Model)
	if err != nil {
		return err
	}
	job := progress.Job{Flags: map[string]string{}, Reads: []progress.Files{model}}
	maps.Copy(job.Flags, j.Flags)
	if job.Flags["task"] = string(j.Task); j.Task == task.Predict { // Another version might choose otherwise.
		job.Flags["batch-size"] = strconv.Itoa(j.BatchSize)
	}
	for _, f := range j.files {
		files := progress.Files{What: "the input " + f.Value, Dir: f.Value, Names: f.source.About().Files}
		if info, err := os.Stat(f.Value); err != nil || !info.IsDir() {
			files.Dir = filepath.Dir(f.Value)
		}
		if job.Reads = append(job.Reads, files); f.Name != "" {
			job.Flags["input"] += f.Name + "="
		}
	}
	if j.progress, err = progress.Open(ctx, j.Output, job); err != nil {
		return err
	}
	var resumed bool
	j.store = j.progress
	if j.point, resumed = j.progress.Point(); resumed && !j.progress.Finished() {
		j.Source.Note("resuming after %d rows", j.point.Written+j.point.Skipped)
	}
	j.point.AtBadRow = false
	return nil
}

// modelFiles leaves out what no loader reads, since Python may add a README to a folder in the cache.
func modelFiles(path string) (progress.Files, error) {
	files := progress.Files{What: "the model", Dir: path}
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

// save keeps the progress, if it is time to or the job is ending.
func (j *job) save(ending bool) (err error) {
	start := time.Now()
	if j.progress == nil || !j.sink.Started() || !ending && start.Before(j.saveAt) {
		return nil
	}
	if j.firstSave.IsZero() {
		j.firstSave = start
	}
	if j.point.Output, err = j.sink.Flush(); err != nil {
		return err
	}
	err = j.progress.Save(j.point)
	j.saveAt = time.Now().Add(saveGap(start.Sub(j.firstSave)))
	return j.sink.Wrap(err)
}

// noteProgress follows an error.
func (j *job) noteProgress() {
	if j.progress != nil {
		if _, saved := j.progress.Point(); saved {
			j.Source.Note("the progress is kept in %s; the same command goes on from there", j.progress.Dir())
		}
	}
}
