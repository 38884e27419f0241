package export

import (
	"context"
	"slices"

	"github.com/ndtorch/ndtorch/engine"
	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/gate"
	"github.com/ndtorch/ndtorch/internal/network"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// batchTolerance is stricter than the other, since a miss costs only speed.
const batchTolerance = 1e-4

// chooseBatching describes the folder with the most batching under which the pipelines' own code gives each case what it gives alone.
func (c *checker) chooseBatching(ctx context.Context, e *checkpoint.Export) error {
	kinds := []checkpoint.Batching{checkpoint.Padded, checkpoint.SameSize}
	if e.Texts == nil {
		kinds = kinds[1:]
	}
	for _, e.Batching = range kinds {
		if err := c.describe(*e); err != nil {
			return err
		}
		if same, err := c.batchesAlike(ctx, e); same || err != nil {
			return err
		}
	}
	e.Batching = checkpoint.Alone
	return c.describe(*e)
}

func (c *checker) batchesAlike(ctx context.Context, e *checkpoint.Export) (bool, error) {
	started, err := engine.Get()
	if err != nil {
		return false, err
	}
	opened, err := network.Open(network.Source{Path: c.top}, network.Task{Modules: true})
	if err != nil {
		return false, err
	}
	defer opened.Close()
	var inputs []network.Input
	for _, next := range c.cases {
		inputs = append(inputs, next.input())
	}
	if e.Head == string(family.MaskedLM) && !opened.Sentence.IsSparse() { // Its logits follow from its states, token by token.
		opened.Head = family.Bare
	}
	encoder, err := opened.LoadEncoder(gate.Of(started), tensor.AsExported, inputs[0])
	if err != nil {
		return false, err
	}
	defer func() { _ = encoder.Close() }()
	if e.Texts == nil { // Only the first image and the last are sure to have one size.
		inputs = []network.Input{inputs[0], inputs[len(inputs)-1]}
	}
	alone, together := make([][]float32, len(inputs)), make([][]float32, len(inputs))
	for i := range inputs {
		if err := encoder.Run(ctx, inputs[i:i+1], func(_ int, rows []float32) { alone[i] = slices.Clone(rows) }); err != nil {
			return false, err
		}
	}
	if encoder.Run(ctx, inputs, func(i int, rows []float32) { together[i] = slices.Clone(rows) }) != nil {
		return false, ctx.Err() // The program refuses such a batch.
	}
	want, got := slices.Concat(alone...), slices.Concat(together...)
	return share(distance(want, got), largest(want)) <= batchTolerance, nil
}

// input returns the case as a pipeline would give it.
func (c testCase) input() (in network.Input) {
	pixels, ok := c.inputs["pixel_values"]
	if !ok {
		in.IDs = c.inputs["input_ids"].ints()
		in.Types = make([]int, len(in.IDs))
		copy(in.Types, c.inputs["token_type_ids"].ints())
		return in
	}
	return network.Input{Pixels: pixels.data, Shape: pixels.shape[1:]}
}

func (v values) ints() []int {
	ints := make([]int, len(v.data))
	for i, x := range v.data {
		ints[i] = int(x)
	}
	return ints
}
