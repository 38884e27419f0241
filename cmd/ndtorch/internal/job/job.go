// Package job is the job behind "ndtorch run": it streams rows from files through
// a model on every core, and writes the results in order.
package job

import (
	"context"
	"io"
	"os"
	"slices"
	"time"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/progress"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/task"
	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Named is a value for one of the model's inputs. With no name it goes by position.
type Named struct{ Name, Value string }

// Config describes a job. Errors name its fields by the command line's flags.
type Config struct {
	Model string // a file or a folder
	Task  task.Name
	task.Options

	Inputs []Named // files
	DTypes []Named // for inputs whose type the model does not give
	Source source.Options

	Output string // a file, or source.Standard
	Format string // of the output, as sink.FormatOf gives it
	Stdout io.Writer
	Select []string // the outputs to write; nil: all

	BatchSize     int // 0: chosen by the job
	Shard, Shards int

	Resume bool
	Flags  map[string]string // that must not change before the job is resumed

	// Progress is told the rows done so far, and of how many, or -1.
	Progress func(done, total int)
}

// Summary counts a finished job's rows, with those of the runs that it went on from.
type Summary struct {
	progress.Counts
	Rate float64 // of this run, in rows a second
}

// work is what becomes of the rows: a network's numbers, or a task's results.
type work interface {
	// open loads the model, opens the inputs, and sets the number of workers.
	open() error
	// span returns the rows to read for those from begin up to end.
	span(begin, end int) (first, last int)
	// batchSize returns how many rows the next batch should have.
	batchSize() int
	// process gives a batch its results, given the rows that could be read.
	process(ctx context.Context, b *batch, good []int) error
	close()
}

type job struct {
	Config
	work    work
	workers int

	files   []file
	sources []source.Source // those of the files that have rows
	ids     int             // the source whose ids are carried through, or -1
	idName  string
	idType  tensor.DType

	store             sink.Store
	sink              *sink.Sink
	progress          *progress.Folder // nil without Resume
	point             progress.Point
	firstSave, saveAt time.Time

	checked    int // the rows that are known to have been read from files that had not changed
	total      int // -1 if unknown
	begin, end int // this shard's rows
}

// ChooseTask returns the task for a model, its inputs and the flags that were given, where the user named none.
func ChooseTask(c Config, flags []string) (task.Name, error) {
	numeric := func(in Named) bool { return in.Name != "" || source.HoldsArrays(in.Value, c.Source) }
	if info, err := os.Stat(c.Model); err != nil {
		return "", errors.Errorf("%v; a model on the hub is named hf://OWNER/NAME", err)
	} else if !info.IsDir() || slices.ContainsFunc(c.Inputs, numeric) {
		return task.Predict, nil
	}
	return task.Of(c.Model, c.Adapter, flags, func() bool {
		return slices.ContainsFunc(c.Inputs, func(in Named) bool { return source.HoldsImages(in.Value) })
	})
}

// Run does a job. After an error, the output's path is as it was.
func Run(ctx context.Context, config Config) (Summary, error) {
	summary, err := run(ctx, config)
	if errors.Is(err, errStartAgain) {
		return run(ctx, config)
	}
	return summary, err
}

func run(ctx context.Context, config Config) (Summary, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	j := &job{Config: config, ids: -1, total: -1}
	j.Source.Done = ctx.Done()
	j.work = &pipelineWork{job: j}
	if j.Task == task.Predict {
		j.work = &networkWork{job: j}
	}
	defer j.close()
	for _, step := range []func() error{j.checkNamedInputs, j.startEngine, j.work.open, j.checkID, j.checkOutput} {
		if err := step(); err != nil {
			return Summary{}, err
		}
	}
	if err := j.openOutput(ctx); err != nil {
		return Summary{}, err
	} else if j.progress != nil && j.progress.Finished() {
		if j.progress.Outdated() {
			return Summary{}, j.startAgain()
		}
		j.Source.Note("%s is already the result of this job; to run it again, leave out --resume", j.Output)
		return Summary{Counts: j.point.Counts}, j.sink.Wrap(j.progress.Commit())
	}
	if err := j.findShard(ctx); err != nil {
		return Summary{}, j.checkInputs(err)
	}
	if err := j.goOn(ctx); err != nil {
		return Summary{}, j.checkInputs(err)
	}
	j.checked = j.point.Next
	start, before := time.Now(), j.point.Written
	err := j.checkInputs(j.stream(ctx, stop))
	if err == nil {
		err = j.sink.Commit(ctx)
	}
	if err != nil {
		j.noteProgress()
	}
	return Summary{j.point.Counts, float64(j.point.Written-before) / time.Since(start).Seconds()}, err
}

func (j *job) close() {
	for _, f := range j.files {
		f.source.Close()
	}
	if j.store != nil {
		j.store.Close()
	}
	j.work.close()
}

func (j *job) startEngine() error {
	// One thread for each call is fastest, and makes the results repeat bit for bit.
	var config engine.Config
	if !j.Source.Whole && j.Task != task.Generate && j.Task != task.Transcribe && os.Getenv("NDTORCH_INTRA_OP_THREADS") == "" {
		config.Threads.IntraOp = 1
	}
	e, err := engine.Init(config)
	if errors.Is(err, engine.ErrAlreadyConfigured) {
		e, err = engine.Get()
	}
	if err == nil {
		j.workers = e.Threads().Workers
	}
	return err
}

// rowGroupBytes is large enough to keep Parquet's footer short, and takes well under a second to write.
var rowGroupBytes int64 = 32 << 20

func (j *job) openOutput(ctx context.Context) (err error) {
	opts := sink.Options{Name: j.Output, Format: j.Format, IDName: j.idName, IDType: j.idType, NoHeader: j.Shard > 0, RowGroupBytes: rowGroupBytes}
	switch {
	case j.Output == source.Standard:
		j.store, opts.Name, opts.Stream = sink.Copying(j.Stdout), "standard output", j.Stdout
	case j.Resume:
		err = j.openProgress(ctx)
	default:
		if _, err := os.Stat(progress.DirOf(j.Output)); err == nil {
			j.Source.Note("starting from the first row; with --resume, the job would go on from %s", progress.DirOf(j.Output))
		}
		j.store, err = sink.Temporary(j.Output)
	}
	j.sink = sink.New(j.store, j.point.Output, opts)
	return err
}
