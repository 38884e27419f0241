package network

import (
	"context"
	"maps"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile"
	"github.com/ndtorch/ndtorch/internal/compile/graph"
	"github.com/ndtorch/ndtorch/internal/compile/plan"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/family/layer"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// Quantization describes the checkpoint's weights, or is nil unless `ndtorch quantize` wrote them.
func (c *Checkpoint) Quantization() *checkpoint.Quantization {
	if c.model == nil {
		return nil
	}
	return c.model.Weights().Quantization
}

// CheckQuantizable returns an error for a checkpoint that Quantize cannot take. It needs no engine.
func (c *Checkpoint) CheckQuantizable() error {
	if c.Static != nil {
		return errors.New("the checkpoint is a static embedding, which has no layers to quantize")
	} else if c.model == nil {
		return errors.Errorf("the folder's network is its %s, and only a checkpoint's own weights can be stored rounded; give a precision as you load it", checkpoint.ProgramFile)
	} else if q := c.Quantization(); q != nil {
		return errors.Errorf("the checkpoint is quantized already, to %s; name the one that it was made from", q.Precision)
	}
	_, err := c.write(c.Graph, c.Head, layer.Padded, nil)
	return err
}

// Quantize writes the weights to an empty file. Each that a load at the precision would round is written rounded.
func (c *Checkpoint) Quantize(ctx context.Context, g *gate.Gate, precision tensor.Precision, file checkpoint.Storage) error {
	if err := c.CheckQuantizable(); err != nil {
		return err
	}
	found, err := takeCensus(c.model, precision)
	if err != nil {
		return err
	}
	contents := found.contents()
	w, err := contents.NewWriter(file, contents.kept)
	if err != nil {
		return err
	}
	for _, group := range contents.groups {
		if err := group.write(ctx, g, w); err != nil {
			return err
		}
	}
	return w.Finish()
}

// A group is some tensors of the file that one graph computes together.
type group struct {
	graph   *graph.Graph
	tensors map[string]*graph.Value
}

func (t group) write(ctx context.Context, g *gate.Gate, w *checkpoint.QuantizedWriter) (err error) {
	names := slices.Sorted(maps.Keys(t.tensors))
	values := make([]*graph.Value, len(names))
	for i, name := range names {
		values[i] = t.tensors[name]
	}
	var p *plan.Plan
	g.Occupy(func(place gate.Place) { p, err = compile.Constants(t.graph, values, place.Spread) })
	if err != nil {
		return err
	}
	defer p.Close()
	m := core.NewManager(g, core.Options{})
	defer m.Close()
	arrays, err := ops.Invoke(gate.Admitted(ctx), m, p.Target, nil, new(ops.Pace))
	if err != nil {
		return err
	}
	for i, name := range names {
		if err := w.Write(name, arrays[i].(*core.Array).Bytes()); err != nil {
			return err
		}
	}
	return nil
}
