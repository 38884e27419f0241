package job

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

// process turns a task's rows into results, and a list of the bad ones.
func (j *job) process(ctx context.Context, t *task) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	t.results, t.bad, t.written = t.results[:0], t.bad[:0], 0
	for i, s := range j.sources {
		s.Decode(&t.chunks[i])
	}
	good := make([]int, 0, t.rows)
	for row := range t.rows {
		if err := j.rowError(t, row); err != nil {
			j.reject(t, badRow{row: row, err: err})
		} else {
			good = append(good, row)
		}
	}
	if len(j.sources) == 0 {
		return j.predict(ctx, t, nil)
	}
	// Rows of JSON may differ in length, and a call takes those that are alike.
	for len(good) > 0 {
		n := t.alike(good)
		if j.Source.Whole && n < len(good) {
			return errors.Errorf("%s differs in shape from the rows before it, so they cannot be passed whole", j.locate(t, good[n]))
		}
		if err := j.predict(ctx, t, good[:n]); err != nil {
			return err
		}
		good = good[n:]
	}
	slices.SortFunc(t.bad, func(a, b badRow) int { return a.row - b.row })
	return nil
}

func (j *job) rowError(t *task, row int) error {
	for i, s := range j.sources {
		r := &t.chunks[i].Rows[row]
		if r.Err == nil && i == j.ids && !utf8.ValidString(r.ID.Text) {
			r.Err = errors.Errorf("the id %.60q is not UTF-8; save the file as UTF-8", r.ID.Text)
		}
		if r.Err != nil {
			return errors.Wrap(r.Err, s.Locate(*r))
		}
	}
	return nil
}

// reject records a bad row, and reports whether it did: another shard's is left to that shard.
func (j *job) reject(t *task, bad badRow) bool {
	own := j.begin <= t.first+bad.row && t.first+bad.row < j.end
	if own {
		t.bad = append(t.bad, bad)
	}
	return own
}

// alike counts the leading rows that have the shapes of the first.
func (t *task) alike(rows []int) int {
	for _, c := range t.chunks {
		for _, values := range c.Values {
			shape := values[rows[0]].Shape
			if n := slices.IndexFunc(rows, func(row int) bool { return !slices.Equal(values[row].Shape, shape) }); n >= 0 {
				rows = rows[:n]
			}
		}
	}
	return len(rows)
}

func (j *job) locate(t *task, row int) string {
	places := make([]string, len(j.sources))
	for i, s := range j.sources {
		places[i] = s.Locate(t.chunks[i].Rows[row])
	}
	return strings.Join(places, " and ")
}

// errEnough ends a batch at a bad row, where the job will end too.
var errEnough = errors.New("the job ends at this row")

// predict runs the task's rows at these places, which are alike.
func (j *job) predict(ctx context.Context, t *task, places []int) error {
	if len(places) > 0 && !j.SkipBadRows && slices.ContainsFunc(t.bad, func(bad badRow) bool { return bad.row < places[0] }) {
		return nil // the job ends before these
	}
	m, err := ndarray.NewManager(ndarray.WithContext(ctx))
	if err != nil {
		return err
	}
	defer m.Close()
	err = j.batcher.RunAll(ctx, (*core.Manager)(m), j.batch(t, places), rows.Outcomes{
		Done:    func(begin, end int, outputs []rows.Output) error { return j.collect(t, places[begin:end], outputs) },
		Refused: func(i int, err error) error { return j.refused(t, places[i:], j.explain(err)) },
	})
	switch {
	case errors.Is(err, errEnough):
		return nil
	case errors.Is(err, engine.ErrOutOfMemory):
		return errors.Wrap(err, "try a smaller --batch-size")
	case errors.Is(err, rows.ErrNotRows):
		return errors.Errorf("%v; leave it out with --select, or use --batch-size 0", err)
	}
	return err
}

func (j *job) batch(t *task, places []int) rows.Batch {
	var fields [][]tensor.Dense
	for _, c := range t.chunks {
		fields = append(fields, c.Values...)
	}
	batch := rows.Batch{Rows: len(places), Call: j.caller(j.model), CallCopy: j.callCopy}
	batch.Data = func(field, i int) []byte { return fields[field][places[i]].Data }
	for _, values := range fields {
		batch.Types = append(batch.Types, values[places[0]].Type)
	}
	return batch
}

func (j *job) caller(net *model.Model) rows.Call {
	return func(ctx context.Context, scope *core.Manager, joined []*core.Array) ([]rows.Named, error) {
		m := (*ndarray.NDManager)(scope)
		out, err := net.Predict(ctx, m, j.arguments(m, joined)...)
		if err != nil {
			return nil, err
		}
		tensors, err := j.selected(out)
		if err != nil {
			return nil, rows.Fatal(err)
		}
		return j.stored(tensors), nil
	}
}

func (j *job) callCopy(ctx context.Context, scope *core.Manager, joined []*core.Array) ([]rows.Named, error) {
	net, err := j.model.Clone()
	if err != nil {
		return nil, rows.Fatal(err)
	}
	defer net.Close()
	return j.caller(net)(ctx, scope, joined)
}

// refused deals with the model's failure on the rows from places[0] on.
func (j *job) refused(t *task, places []int, err error) error {
	switch {
	case j.Source.Whole:
		return err
	case j.signature.Stateful: // a second try would start from another state
		return errors.Wrapf(err, "the batch from %s", j.locate(t, places[0]))
	}
	if j.reject(t, badRow{places[0], errors.Wrap(err, j.locate(t, places[0])), true}) && !j.SkipBadRows {
		return errEnough
	}
	return nil
}

// forProgrammers matches the Go call site and TorchScript's traceback in an error.
var forProgrammers = regexp.MustCompile(`(?s)^model: .*? at \S+:\d+: (.*\nRuntimeError: )?`)

// explain shortens a model's complaint to suit a list of rows, and adds a likely
// fix if it is about types.
func (j *job) explain(err error) error {
	text := strings.TrimSpace(forProgrammers.ReplaceAllString(err.Error(), "the model failed: "))
	untyped := slices.ContainsFunc(j.signature.Inputs, func(s model.Spec) bool { return isTensor(s) && s.DType == "" })
	if untyped && strings.Contains(text, "type") {
		text += "; the model does not give its inputs' types, so name them with --dtype"
	}
	return errors.New(text)
}
