package job

import (
	"cmp"
	"context"
	"sync"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/native"
)

// stream runs the rows that are left. It calls stop after an error, to end the work in flight.
func (j *job) stream(ctx context.Context, stop func()) error {
	batches := 2*j.workers + 1
	free, todo, ordered := make(chan *batch, batches), make(chan *batch, batches), make(chan *batch, batches)
	for range batches {
		free <- &batch{chunks: make([]source.Chunk, len(j.sources)), done: make(chan error, 1)}
	}
	var running sync.WaitGroup
	defer running.Wait()
	next, started := j.point.Next, j.sink.Started()
	running.Go(func() {
		defer close(todo)
		defer close(ordered)
		j.read(ctx, next, started, free, todo, ordered)
	})
	for range j.workers {
		running.Go(func() {
			for b := range todo {
				b.done <- j.process(ctx, b)
			}
		})
	}
	err := j.write(ctx, ordered, free)
	if err != nil {
		stop()
	} else if !j.sink.Started() {
		err = errors.New("no row could be used")
	}
	return err
}

// read hands out batches. An error in reading takes its turn among them, so that
// the one reported is always the first in the file.
func (j *job) read(ctx context.Context, next int, started bool, free <-chan *batch, todo, ordered chan<- *batch) {
	// Even a shard with no rows runs a batch, to learn the outputs' shapes.
	for _, last := j.work.span(j.begin, j.end); next < last || !started; started = true {
		var b *batch
		select {
		case b = <-free:
		case <-ctx.Done():
			return
		}
		wanted := min(j.work.batchSize(), last-next)
		if err := j.fill(b, next, wanted); err != nil {
			b.done <- err
			ordered <- b
			return
		}
		rows := b.rows
		if rows > 0 || wanted == 0 || len(j.sources) == 0 {
			ordered <- b
			todo <- b
		}
		if next += rows; rows == 0 {
			return
		}
	}
}

func (j *job) fill(b *batch, first, wanted int) error {
	b.first = first
	for i, s := range j.sources {
		if err := s.Read(&b.chunks[i], wanted); err != nil {
			return err
		}
		rows := len(b.chunks[i].Rows)
		if i == 0 || rows == b.rows {
			b.rows = rows
			continue
		}
		if rows < b.rows {
			i = 0
		}
		extra := b.chunks[i].Rows[min(rows, b.rows)]
		return errors.Errorf("the inputs differ in their number of rows: another ends before %s", j.sources[i].Locate(extra))
	}
	return nil
}

// write takes the batches in order. It saves the progress when it ends, unless the output
// itself failed, and so may hold a part of a batch.
func (j *job) write(ctx context.Context, ordered <-chan *batch, free chan<- *batch) error {
	refused, total := 0, min(j.total, j.end-j.begin)
	for b := range ordered {
		err := <-b.done
		if err == nil {
			err = j.reportBad(b, &refused)
		}
		if err != nil {
			return cmp.Or(err, j.save(true))
		}
		for i := range b.results {
			if err := j.sink.Write(&b.results[i]); err != nil {
				return err
			}
			j.point.Guarded += b.results[i].Guarded
		}
		p := &j.point
		p.Next, p.Written, p.Skipped, p.Cut = b.first+b.rows, p.Written+b.written, p.Skipped+len(b.bad), p.Cut+b.cut
		j.Progress(p.Written+p.Skipped, total)
		free <- b
		if err := j.save(false); err != nil {
			return err
		}
	}
	return cmp.Or(ctx.Err(), j.save(true))
}

// hopeless is how many rows the model may refuse before it has taken one. Past
// that, the fault is not with the rows.
const hopeless = 100

// reportBad lists a batch's bad rows, or returns the one that ends the job.
func (j *job) reportBad(b *batch, refused *int) error {
	for _, bad := range b.bad {
		if errors.As(bad.err, new(native.NoLibraries)) {
			return bad.err
		}
		if !j.Source.SkipBadRows {
			j.point.AtBadRow = true
			return errors.Errorf("%v (--skip-bad-rows lists such rows and goes on)", bad.err)
		}
		if bad.refused && j.point.Written+b.written == 0 {
			if *refused++; *refused == hopeless {
				return errors.Wrapf(bad.err, "the model refused each of the first %d rows", hopeless)
			}
		}
		j.Source.Note("skipped %v", bad.err)
	}
	return nil
}
