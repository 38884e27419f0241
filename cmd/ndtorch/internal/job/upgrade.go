package job

import (
	"context"
	"reflect"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
)

// The release that wrote version 1 of a job's progress gave some inputs other rows or ids, and some
// checkpoints other results. Its rows are kept only where they are those that the job would write now.

// errStartAgain means that the progress was of no use, and is gone.
var errStartAgain = errors.New("the job must start again")

// trialRows is how many of a checkpoint's saved rows are computed again.
const trialRows = 16

// upgrade reads the inputs up to the end of the saved rows, and accepts those or starts again.
func (j *job) upgrade(ctx context.Context) error {
	first := j.point.Next
	if j.Task != task.Predict {
		first = min(max(first-trialRows, j.begin), first)
	}
	if err := j.skipRows(ctx, first); err != nil {
		return err
	}
	sameResults, err := j.tryRows(ctx, first)
	if err != nil {
		return err
	}
	guarded, sameCells, err := j.sink.Review()
	if err != nil {
		return err
	}
	if !sameResults || !sameCells || slices.ContainsFunc(j.sources, recounted) {
		return j.startAgain()
	}
	j.point.Guarded = guarded
	return nil
}

func recounted(s source.Source) bool {
	about := s.About()
	return about.Recounted || about.Folder != nil && len(about.Folder.Former()) < len(about.Files)
}

// tryRows computes the last of the saved rows again, and reports whether what was saved can stand.
func (j *job) tryRows(ctx context.Context, first int) (bool, error) {
	var results, repeated []sink.Result
	for first < j.point.Next {
		b := &batch{chunks: make([]source.Chunk, len(j.sources))}
		if err := j.fill(b, first, j.point.Next-first); err != nil || b.rows == 0 {
			return false, err
		}
		twin := &batch{first: first, rows: b.rows, chunks: b.chunks}
		for _, each := range []*batch{b, twin} {
			if err := j.process(ctx, each); err != nil {
				return false, err
			}
		}
		results, repeated = append(results, b.results...), append(repeated, twin.results...)
		first += b.rows
	}
	if !reflect.DeepEqual(results, repeated) { // They are sampled with no seed, so no run would repeat them.
		return true, nil
	}
	return j.sink.EndsWith(results)
}

func (j *job) startAgain() error {
	j.Source.Note("starting from the first row, since the older ndtorch that began this job could give it other rows, ids or results")
	j.progress.Discard()
	return errStartAgain
}
