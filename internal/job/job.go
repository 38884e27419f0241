// Package job is the job behind "ndtorch run": it streams rows from files through
// a model on every core, and writes the results in order.
package job

import (
	"context"
	"math"
	"math/bits"
	"os"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/model"
)

// Named is a value for one of the model's inputs. With no name it goes by position.
type Named struct{ Name, Value string }

// Config describes a job. Errors name its fields by the command line's flags.
type Config struct {
	Inputs []Named // files
	DTypes []Named // for inputs whose type the model does not give
	Source source.Options
	Output string
	Select []string // the outputs to write; nil: all

	BatchSize     int // 0: chosen from the size of a row
	Shard, Shards int
	SkipBadRows   bool
	Workers       int

	// Progress is told the rows done so far, and of how many, or -1.
	Progress func(done, total int)
}

// Summary counts a finished job's rows.
type Summary struct{ Written, Skipped int }

type job struct {
	Config
	model     *model.Model
	signature model.Signature
	files     []file
	ids       int // the source whose ids are carried through, or -1
	idName    string
	sources   []source.Source
	constants []source.Constant
	sink      *sink.Sink
	batcher   rows.Batcher

	total      int // -1 if unknown
	begin, end int // this shard's rows
}

// Run does a job. After an error, the output's path is as it was.
func Run(ctx context.Context, m *model.Model, config Config) (Summary, error) {
	j := &job{Config: config, model: m, signature: m.Signature(), ids: -1, total: -1}
	j.batcher.Stateful, j.batcher.Whole = j.signature.Stateful, j.Source.Whole
	defer j.close()
	for _, step := range []func() error{j.checkPaths, j.openInputs, j.chooseBatchSize} {
		if err := step(); err != nil {
			return Summary{}, err
		}
	}
	if err := j.findShard(ctx); err != nil {
		return Summary{}, err
	}
	var err error
	if j.sink, err = sink.Create(j.Output, sink.Options{IDName: j.idName, NoHeader: j.Shard > 0}); err != nil {
		return Summary{}, err
	}
	summary, err := j.stream(ctx)
	if err != nil {
		return summary, err
	}
	return summary, j.sink.Commit(ctx)
}

func (j *job) close() {
	for _, f := range j.files {
		f.source.Close()
	}
	if j.sink != nil {
		j.sink.Close()
	}
}

func (j *job) checkPaths() error {
	out, err := os.Stat(j.Output)
	for _, in := range j.Inputs {
		if info, inErr := os.Stat(in.Value); err == nil && inErr == nil && os.SameFile(info, out) {
			return errors.Errorf("%s is an input, and the output would replace it", j.Output)
		}
	}
	return nil
}

func (j *job) chooseBatchSize() error {
	if j.Source.Whole {
		j.BatchSize, j.Workers = math.MaxInt, 1
		return nil
	}
	if len(j.sources) == 0 {
		return errors.New("the inputs are single values, not rows; use --batch-size 0")
	}
	if j.signature.Stateful {
		j.Workers = 1 // so that it sees the rows in order
	}
	// A batch's inputs should fit the cache. Integers are mostly tokens, each of
	// which the model turns into thousands of floats.
	rowBytes, most := 1, 1024
	for _, s := range j.sources {
		rowBytes += s.About().RowBytes
		for _, field := range s.About().Fields {
			if field.DType.Whole() {
				most = 32
			}
			if shape := j.spec(field.Input.Name).Shape; len(shape) > 0 && shape[0] > 0 {
				if j.BatchSize != 0 && j.BatchSize != shape[0] {
					j.Source.Note("the model takes exactly %d rows at a time, so that is the batch size", shape[0])
				}
				j.BatchSize, j.batcher.Exactly = shape[0], shape[0]
			}
		}
	}
	if j.BatchSize == 0 {
		j.BatchSize = min(max(1<<bits.Len(uint((256<<10)/rowBytes)), 8), most)
	}
	return nil
}

// findShard sets the rows to write, and moves to the start of the batch that holds
// the first. A shard runs the very batches that the whole job would, and drops the
// rows that are not its own, since a row's last bits can depend on its batch.
func (j *job) findShard(ctx context.Context) error {
	j.end = math.MaxInt
	if j.Shards > 1 && j.signature.Stateful {
		return errors.New("the model keeps state from call to call, so its rows cannot be sharded")
	}
	first := ""
	for _, f := range j.files {
		rows, err := f.countRows(ctx, j.Shards > 1)
		switch {
		case err != nil:
			return err
		case rows < 0:
		case rows == 0:
			return errors.Wrap(source.ErrNoRows, f.path)
		case j.total >= 0 && rows != j.total:
			return errors.Errorf("%s has %d rows and %s has %d; if they are not rows, use --batch-size 0", first, j.total, f.path, rows)
		default:
			first, j.total = f.path, rows
		}
	}
	if j.Shards <= 1 {
		return nil
	}
	j.begin, j.end = j.total*j.Shard/j.Shards, j.total*(j.Shard+1)/j.Shards
	for _, s := range j.sources {
		if _, err := skip(ctx, s, j.firstBatch()); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) firstBatch() int { return j.begin - j.begin%j.BatchSize }

// skip is Source.Skip that can be cancelled.
func skip(ctx context.Context, s source.Source, n int) (done int, err error) {
	for step := 1; step > 0 && err == nil; done += step {
		if step, err = s.Skip(min(n-done, 1<<16)); err == nil {
			err = ctx.Err()
		}
	}
	return done, err
}
