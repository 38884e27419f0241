package job

import (
	"context"

	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"

	"github.com/ndtorch/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/job/source"
)

// task is one batch. A fixed number of them go round from the reader to a worker to
// the writer and back, with their buffers, and that is what bounds the memory.
type task struct {
	first, rows int            // its place among all rows
	chunks      []source.Chunk // one for each source
	results     []sink.Result
	written     int // the shard's rows in results
	bad         []badRow
	done        chan error
}

type badRow struct {
	row     int
	err     error
	refused bool // by the model
}

func (j *job) stream(ctx context.Context) (summary Summary, _ error) {
	tasks := 2*j.Workers + 1
	free, todo, ordered := make(chan *task, tasks), make(chan *task, tasks), make(chan *task, tasks)
	for range tasks {
		free <- &task{chunks: make([]source.Chunk, len(j.sources)), done: make(chan error, 1)}
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		defer close(todo)
		defer close(ordered)
		return j.read(ctx, free, todo, ordered)
	})
	for range j.Workers {
		g.Go(func() error {
			for t := range todo {
				t.done <- j.process(ctx, t)
			}
			return nil
		})
	}
	g.Go(func() error { return j.write(ordered, free, &summary) })
	err := g.Wait()
	if err == nil && !j.sink.Started() {
		err = errors.New("no row could be used")
	}
	return summary, err
}

// read hands out batches. An error in reading takes its turn among them, so that
// the one reported is always the first in the file.
func (j *job) read(ctx context.Context, free <-chan *task, todo, ordered chan<- *task) error {
	// Even a shard with no rows runs a batch, to learn the outputs' shapes.
	for next := j.firstBatch(); next < max(j.end, j.begin+1); {
		var t *task
		select {
		case t = <-free:
		case <-ctx.Done():
			return ctx.Err()
		}
		t.first = next
		if err := j.fill(t); err != nil {
			t.done <- err
			ordered <- t
			return nil
		}
		rows := t.rows
		if rows > 0 || len(j.sources) == 0 {
			ordered <- t
			todo <- t
		}
		if rows < j.BatchSize {
			break
		}
		next += rows
	}
	return nil
}

func (j *job) fill(t *task) error {
	for i, s := range j.sources {
		if err := s.Read(&t.chunks[i], j.BatchSize); err != nil {
			return err
		}
		rows := len(t.chunks[i].Rows)
		if i == 0 || rows == t.rows {
			t.rows = rows
			continue
		}
		if rows < t.rows {
			i = 0
		}
		extra := t.chunks[i].Rows[min(rows, t.rows)]
		return errors.Errorf("the inputs differ in their number of rows: another ends before %s", j.sources[i].Locate(extra))
	}
	return nil
}

// hopeless is how many rows the model may refuse before it has taken one. Past
// that, the fault is not with the rows.
const hopeless = 100

func (j *job) write(ordered <-chan *task, free chan<- *task, summary *Summary) error {
	refused, total := 0, min(j.total, j.end-j.begin)
	for t := range ordered {
		if err := <-t.done; err != nil {
			return err
		}
		for _, bad := range t.bad {
			if !j.SkipBadRows {
				return errors.Errorf("%v (--skip-bad-rows lists such rows and goes on)", bad.err)
			}
			if bad.refused && summary.Written+t.written == 0 {
				if refused++; refused == hopeless {
					return errors.Wrapf(bad.err, "the model refused each of the first %d rows", hopeless)
				}
			}
			j.Source.Note("skipped %v", bad.err)
		}
		for i := range t.results {
			if err := j.sink.Write(&t.results[i]); err != nil {
				return err
			}
		}
		summary.Written, summary.Skipped = summary.Written+t.written, summary.Skipped+len(t.bad)
		j.Progress(summary.Written+summary.Skipped, total)
		free <- t
	}
	return nil
}
