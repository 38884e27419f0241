package job

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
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

// reject records a bad row, unless it is another shard's.
func (j *job) reject(t *task, bad badRow) {
	if place := t.first + bad.row; j.begin <= place && place < j.end {
		t.bad = append(t.bad, bad)
	}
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

// predict runs some rows in one call. If the model refuses them it halves them, to
// find the rows at fault; that also gets under an exported model's largest batch.
func (j *job) predict(ctx context.Context, t *task, rows []int) error {
	if len(rows) > 0 && !j.SkipBadRows && slices.ContainsFunc(t.bad, func(bad badRow) bool { return bad.row < rows[0] }) {
		return nil // the job ends before these
	}
	m, err := ndarray.NewManager(ndarray.WithContext(ctx))
	if err != nil {
		return err
	}
	defer m.Close()
	out, err := j.model.Predict(ctx, m, j.arguments(m, t, rows)...)
	switch {
	case err == nil:
		return j.collect(t, rows, out)
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, engine.ErrOutOfMemory):
		return errors.Wrap(err, "try a smaller --batch-size")
	case j.Source.Whole:
		return j.explain(err)
	case j.signature.Stateful: // a second try would start from another state
		return errors.Wrapf(j.explain(err), "the batch from %s", j.locate(t, rows[0]))
	case len(rows) == 1:
		j.reject(t, badRow{rows[0], errors.Wrap(j.explain(err), j.locate(t, rows[0])), true})
		return nil
	}
	_ = m.Close()
	if err := j.predict(ctx, t, rows[:len(rows)/2]); err != nil {
		return err
	}
	return j.predict(ctx, t, rows[len(rows)/2:])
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
