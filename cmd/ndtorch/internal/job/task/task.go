// Package task runs the public pipelines on a batch job's rows, and gives their results as columns.
package task

import (
	"cmp"
	"context"
	"io"
	"time"

	"github.com/pkg/errors"
	"go.uber.org/atomic"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/source"
	"github.com/ndtorch/ndtorch/generate"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/pipeline"
)

// Options are the user's choices. Their errors name the command line's flags.
type Options struct {
	Precision  model.Precision
	Adapter    string // the folder of a LoRA, or ""
	TextColumn string // "": "text"

	Prefix       string // before each text to embed, or to generate from
	Query        string // to rerank for, or to answer; "": each row has its own
	QueryColumn  string // "": "query"
	EmptyAnswers bool

	Labels     []string
	Hypothesis string // "": the pipeline's own
	MultiLabel bool

	Threshold float64 // that an object's score must pass

	Language, Hint string // of speech
	Translate      bool
	// Heard, unless nil, is told how much of each recording is done.
	Heard func(done, total time.Duration)

	Request generate.Request // without its prompt
	Draft   string           // the folder of a model that guesses tokens, or ""
	System  string
	Raw     bool // Each text is continued, with no chat template.
}

// Rows are what a task is given at once.
type Rows struct {
	Numbers []int      // of each row in its input
	Texts   [][]string // by column, then row
}

// Task is a loaded pipeline. It is safe to share.
type Task struct {
	io.Closer
	// Open opens its input. Most tasks read the texts in Columns, and others the paths of a folder's files.
	Open    func(path string, opts source.Options) (source.Source, error)
	Columns []source.TextColumn
	// MostRows is the most that it should be given at once, and LeastCalls the fewest calls that keep it busy.
	MostRows, LeastCalls int

	run func(context.Context, Rows) ([]sink.Column, error)
}

// Load loads a checkpoint for a task. Close it when done.
func Load(dir string, name Name, opts Options) (*Task, error) {
	t := &Task{MostRows: 1024, Columns: []source.TextColumn{{Name: cmp.Or(opts.TextColumn, "text"), Advice: "name the one with the texts with --text-column"}}}
	t.Open = func(path string, opts source.Options) (source.Source, error) {
		return source.OpenTexts(path, t.Columns, opts)
	}
	return t, errors.Wrapf(name.kind().load(t, dir, opts), "--task %s", name)
}

// cutKey finds, in a call's context, its count of the texts that were cut.
type cutKey struct{}

func countCut(ctx context.Context, _ int) { ctx.Value(cutKey{}).(*atomic.Int64).Inc() }

func (o Options) forPipeline(more ...pipeline.Option) []pipeline.Option {
	return append(more, pipeline.WithPrecision(o.Precision), pipeline.WithAdapter(o.Adapter))
}

func (o Options) forTexts() []pipeline.Option { return o.forPipeline(pipeline.OnTruncation(countCut)) }

// Run returns the results for some rows, or for none, and how many texts were cut. A row's
// result does not depend on the others.
func (t *Task) Run(ctx context.Context, rows Rows) (_ []sink.Column, cut int, _ error) {
	var count atomic.Int64
	columns, err := t.run(context.WithValue(ctx, cutKey{}, &count), rows)
	return columns, int(count.Load()), err
}
