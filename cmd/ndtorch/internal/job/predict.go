package job

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/rows"
	"github.com/ndtorch/ndtorch/internal/tensor"
	"github.com/ndtorch/ndtorch/model"
	"github.com/ndtorch/ndtorch/ndarray"
)

func (w *networkWork) process(ctx context.Context, b *batch, good []int) error {
	if len(w.sources) == 0 {
		return w.predict(ctx, b, nil)
	}
	// Rows of JSON may differ in length, and a call takes those that are alike.
	for len(good) > 0 {
		n := b.alike(good)
		if w.Source.Whole && n < len(good) {
			return errors.Errorf("%s differs in shape from the rows before it, so they cannot be passed whole", w.locate(b, good[n]))
		}
		if err := w.predict(ctx, b, good[:n]); err != nil {
			return err
		}
		good = good[n:]
	}
	return nil
}

// alike counts the leading rows that have the shapes of the first.
func (b *batch) alike(rows []int) int {
	for _, c := range b.chunks {
		for _, values := range c.Values {
			shape := values[rows[0]].Shape
			if n := slices.IndexFunc(rows, func(row int) bool { return !slices.Equal(values[row].Shape, shape) }); n >= 0 {
				rows = rows[:n]
			}
		}
	}
	return len(rows)
}

// predict runs the batch's rows at these places, which are alike.
func (w *networkWork) predict(ctx context.Context, b *batch, places []int) error {
	if len(places) > 0 && !w.Source.SkipBadRows && slices.ContainsFunc(b.bad, func(bad badRow) bool { return bad.row < places[0] }) {
		return nil // the job ends before these
	}
	m, err := ndarray.NewManager(ndarray.WithContext(ctx))
	if err != nil {
		return err
	}
	defer m.Close()
	err = w.batcher.RunAll(ctx, (*core.Manager)(m), w.rowsOf(b, places), rows.Outcomes{
		Done:    func(begin, end int, outputs []rows.Output) error { return w.collect(b, places[begin:end], outputs) },
		Refused: func(i int, err error) error { return w.refused(b, places[i:], w.explain(err)) },
	})
	switch {
	case errors.Is(err, engine.ErrOutOfMemory):
		return errors.Wrap(err, "try a smaller --batch-size")
	case errors.Is(err, rows.ErrNotRows):
		return errors.Errorf("%v; leave it out with --select, or use --batch-size 0", err)
	}
	return err
}

func (w *networkWork) rowsOf(b *batch, places []int) rows.Batch {
	var fields [][]tensor.Dense
	for _, c := range b.chunks {
		fields = append(fields, c.Values...)
	}
	call := rows.Batch{Rows: len(places), Call: w.caller(w.model), CallCopy: w.callCopy}
	call.Data = func(field, i int) []byte { return fields[field][places[i]].Data }
	for _, values := range fields {
		call.Types = append(call.Types, values[places[0]].Type)
	}
	return call
}

func (w *networkWork) caller(net *model.Model) rows.Call {
	return func(ctx context.Context, scope *core.Manager, joined []*core.Array) ([]rows.Named, error) {
		m := (*ndarray.NDManager)(scope)
		out, err := net.Predict(ctx, m, w.arguments(m, joined)...)
		if err != nil {
			return nil, err
		}
		tensors, err := w.outputs(out)
		if err != nil {
			return nil, rows.Fatal(err)
		}
		return w.stored(tensors), nil
	}
}

func (w *networkWork) callCopy(ctx context.Context, scope *core.Manager, joined []*core.Array) ([]rows.Named, error) {
	net, err := w.model.Clone()
	if err != nil {
		return nil, rows.Fatal(err)
	}
	defer net.Close()
	return w.caller(net)(ctx, scope, joined)
}

// refused deals with the model's failure on the rows from places[0] on.
func (w *networkWork) refused(b *batch, places []int, err error) error {
	switch {
	case w.Source.Whole:
		return err
	case w.signature.Stateful: // a second try would start from another state
		return errors.Wrapf(err, "the batch from %s", w.locate(b, places[0]))
	}
	return w.refuse(b, places[0], err)
}

// forProgrammers matches the Go call site and TorchScript's traceback in an error.
var forProgrammers = regexp.MustCompile(`(?s)^model: .*? at \S+:\d+: (.*\nRuntimeError: )?`)

// explain shortens a model's complaint to suit a list of rows, and adds a likely
// fix if it is about types.
func (w *networkWork) explain(err error) error {
	text := strings.TrimSpace(forProgrammers.ReplaceAllString(err.Error(), "the model failed: "))
	untyped := slices.ContainsFunc(w.signature.Inputs, func(s model.Spec) bool { return isTensor(s) && s.DType == "" })
	if untyped && strings.Contains(text, "type") {
		text += "; the model does not give its inputs' types, so name them with --dtype"
	}
	return errors.New(text)
}
