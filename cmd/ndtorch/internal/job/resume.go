package job

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
)

func (j *job) openProgress(ctx context.Context) error {
	model, err := j.modelFiles()
	if err != nil {
		return err
	}
	job := progress.Job{Flags: map[string]string{}, Reads: model}
	maps.Copy(job.Flags, j.Flags)
	job.Flags["task"] = string(j.Task)
	if j.Task == task.Predict { // Another version might choose otherwise.
		job.Flags["batch-size"] = strconv.Itoa(j.BatchSize)
	}
	for _, f := range j.files {
		files := progress.Files{What: "the input " + f.Value, Dir: f.dir(), Names: f.source.About().Files}
		if folder := f.source.About().Folder; folder != nil {
			files.Former = [][]string{folder.Former()}
		}
		job.Reads = append(job.Reads, files)
		if f.Name != "" {
			job.Flags["input"] += f.Name + "="
		}
	}
	if j.progress, err = progress.Open(ctx, j.Output, job); err != nil {
		return err
	}
	j.store = j.progress
	j.point = j.progress.Point()
	j.point.AtBadRow = false
	return nil
}

// goOn accepts any saved rows, and moves to the first row that is left.
func (j *job) goOn(ctx context.Context) error {
	var err error
	if j.progress != nil && j.progress.Outdated() {
		err = j.upgrade(ctx)
	} else {
		err = j.skipRows(ctx, j.point.Next)
	}
	if err == nil && j.hasProgress() {
		j.Source.Note("resuming after %d rows", j.point.Written+j.point.Skipped)
	}
	return err
}

func (j *job) hasProgress() bool { return j.progress != nil && j.progress.Saved() }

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
	if j.hasProgress() {
		j.Source.Note("the progress is kept in %s; the same command goes on from there", j.progress.Dir())
	}
}
