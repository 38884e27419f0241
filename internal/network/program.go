package network

import (
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/checkpoint"
	"github.com/ndtorch/ndtorch/internal/compile/program"
	"github.com/ndtorch/ndtorch/internal/core"
	"github.com/ndtorch/ndtorch/internal/family"
	"github.com/ndtorch/ndtorch/internal/ops"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// This file has what an Encoder does when its network is the folder's model.pt2.

// callTokens is about what one more call costs, in tokens, since each reads all the weights.
const callTokens = 24

// groups returns the places of the inputs that are to run together.
func (e *Encoder) groups(batch []Input) (groups [][]int) {
	order := make([]int, len(batch))
	for i := range order {
		order[i] = i
	}
	if !e.exported {
		return [][]int{order}
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(len(batch[a].IDs)-len(batch[b].IDs), slices.Compare(batch[a].Shape, batch[b].Shape))
	})
	start := 0
	for end := 1; end <= len(order); end++ {
		if end == len(order) || !e.joins(batch[order[end]], batch[order[end-1]], end-start) {
			groups, start = append(groups, order[start:end]), end
		}
	}
	return groups
}

// joins reports whether an input should run with so many that are no larger, of which last is the largest.
func (e *Encoder) joins(in, last Input, count int) bool {
	switch {
	case e.export == nil || e.export.Batching == checkpoint.Alone:
		return false
	case e.export.Texts != nil && e.export.Texts.Fixed:
		return (count+1)*e.export.Texts.MaxTokens <= 2*usualBatchTokens
	case e.export.Batching == checkpoint.Padded:
		return (len(in.IDs)-len(last.IDs))*count <= callTokens
	}
	return len(in.IDs) == len(last.IDs) && slices.Equal(in.Shape, last.Shape)
}

// usualBatchTokens bounds the batches whose padding the pipelines do not count.
const usualBatchTokens = 512

// chooseOutput returns the name of what the pipeline reads. A program that was exported by hand may name none, and its first is read.
func (e *Encoder) chooseOutput(graph family.Name) (string, error) {
	names := []string{"logits"}
	switch {
	case e.head == family.QuestionAnswering:
		names = []string{"start_logits"}
	case e.head == family.Bare && graph == family.Image:
		names = []string{"image_embeds", "pooler_output"}
	case e.head == family.Bare && e.export != nil:
		names = []string{"text_embeds", "last_hidden_state"}
	case e.head == family.Bare:
		names = []string{"last_hidden_state"}
	}
	for _, name := range names {
		if slices.ContainsFunc(e.net.Info().Outputs, func(s program.Spec) bool { return s.Name == name }) {
			return name, nil
		}
	}
	last := names[len(names)-1]
	if e.export != nil {
		return "", errors.Errorf("the model gives no %s, which this pipeline reads", last)
	}
	return last, nil
}

// predictExported gives what a family's graph would, with no rows for padding.
func (e *Encoder) predictExported(ctx context.Context, call call, batch []Input) (*core.Array, error) {
	if batch[0].Pixels != nil {
		return e.predictImages(ctx, call, batch)
	}
	length := len(slices.MaxFunc(batch, func(a, b Input) int { return len(a.IDs) - len(b.IDs) }).IDs)
	if e.export != nil && e.export.Texts.Fixed {
		length = max(length, e.export.Texts.MaxTokens)
	}
	args := e.padded(call, batch, length)
	var out *core.Array
	var err error
	if e.head == family.QuestionAnswering {
		out, err = call.runForPair(ctx, e.net, "aten::stack", "start_logits", "end_logits", args)
	} else {
		out, err = call.run(ctx, e.net, e.output, args)
	}
	if err != nil || e.vectors == nil && !e.labelsTokens() {
		return out, err
	}
	if out, err = call.unpadded(out, batch, length); err != nil || e.vectors == nil {
		return out, err
	}
	return call.run(ctx, e.vectors, vectorOutput, e.packed(call, batch, out))
}

func (e *Encoder) predictImages(ctx context.Context, call call, batch []Input) (*core.Array, error) {
	args := []any{call.images(batch)}
	if e.export != nil { // Its inputs are known by name alone.
		args[0] = ops.Kw("pixel_values", args[0])
		if slices.ContainsFunc(e.net.Info().Inputs, func(s program.Spec) bool { return s.Name == "pixel_mask" }) {
			args = append(args, ops.Kw("pixel_mask", call.pixelMasks(batch)))
		}
	}
	if e.head == family.ObjectDetection {
		return call.runForPair(ctx, e.net, "aten::cat", "logits", "pred_boxes", args)
	}
	return call.run(ctx, e.net, e.output, args)
}

// pixelMasks are 1 where the images are, and 0 in their padding.
func (c call) pixelMasks(batch []Input) *core.Array {
	height, width := batch[0].Shape[1], batch[0].Shape[2]
	return c.array(tensor.Int64, []int{len(batch), height, width}, func(data []byte) {
		masks := elementsOf[int64](data)
		clear(masks)
		for i, in := range batch {
			for y := range height - in.Padding.Height {
				for x := range width - in.Padding.Width {
					masks[(i*height+y)*width+x] = 1
				}
			}
		}
	})
}

// padded gives a program its tensors by transformers' names, or else in transformers' order.
func (e *Encoder) padded(call call, batch []Input, length int) (args []any) {
	pad, size := 0, len(batch)*length
	if e.export != nil {
		pad = e.export.Texts.PadID
	}
	ids, mask, types := slices.Repeat([]int{pad}, size), make([]int, size), make([]int, size)
	for i, in := range batch {
		copy(ids[i*length:], in.IDs)
		copy(mask[i*length:], slices.Repeat([]int{1}, len(in.IDs)))
		copy(types[i*length:], in.Types)
	}
	names, values := []string{"input_ids", "attention_mask", "token_type_ids"}, [][]int{ids, mask, types}
	for i, spec := range e.net.Info().Inputs {
		if named := slices.Index(names, spec.Name); named >= 0 {
			i = named
		}
		if spec.Annotation == "Tensor" && i < len(values) {
			args = append(args, ops.Kw(spec.Name, call.convert(call.ints(values[i], len(batch), length), cmp.Or(spec.DType, tensor.Int64))))
		}
	}
	return args
}

// unpadded takes a row for each place of some padded texts, and returns those of their tokens, end to end.
func (c call) unpadded(out *core.Array, batch []Input, length int) (*core.Array, error) {
	if shape := out.Shape(); len(shape) != 3 || shape[0] != len(batch) || shape[1] != length {
		return nil, errors.Errorf("the model gave the shape %v, and not a row for each of %d tokens", shape, length)
	}
	var kept []int
	for i, in := range batch {
		for token := range in.IDs {
			kept = append(kept, i*length+token)
		}
	}
	rows := ops.Apply(c.m, "aten::flatten.using_ints", out, 0, 1).One()
	if len(kept) < len(batch)*length {
		rows = ops.Apply(c.m, "aten::index_select", rows, 0, c.ints(kept)).One()
	}
	return rows, rows.Err()
}
