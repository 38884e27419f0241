package sweep_test

import (
	"github.com/ndtorch/ndtorch/internal/native"
	"github.com/ndtorch/ndtorch/ndarray"
)

func floats(shape ...int) array { return array{dtype: ndarray.Float32, shape: shape, mixed: true} }

func filled(dtype ndarray.DType, value float64, shape ...int) array {
	return array{dtype: dtype, shape: shape, fill: value}
}

// examples returns right arguments for the operators that guessing seldom satisfies.
func examples(op *native.Operator) [][]any {
	ints := func(value float64, shape ...int) array { return filled(ndarray.Int64, value, shape...) }
	weights := func(gates int) []any {
		return []any{floats(2*gates, 3), floats(2*gates, 2), floats(2 * gates), floats(2 * gates)}
	}
	state := floats(1, 2, 2)
	layers := func(hx any, gates int) []any {
		return []any{floats(4, 2, 3), hx, weights(gates), true, 1, 0.0, false, false, false}
	}
	packed := func(hx any, gates int) []any {
		return []any{floats(4, 3), ints(2, 2), hx, weights(gates), true, 1, 0.0, false, false}
	}
	cell := func(hx any, gates int) []any { return append([]any{floats(2, 3), hx}, weights(gates)...) }
	one, two := []any{1, 1}, []any{2, 2}

	args := map[string][]any{
		"aten::affine_grid_generator": {floats(1, 2, 3), []any{1, 1, 2, 2}, false},
		"aten::col2im":                {floats(1, 4, 4), []any{3, 3}, two, one, []any{0, 0}, one},
		"aten::ctc_loss.IntList":      {floats(4, 2, 3), ints(1, 2, 2), []any{4, 4}, two},
		"aten::ctc_loss.Tensor":       {floats(4, 2, 3), ints(1, 2, 2), ints(4, 2), ints(2, 2)},
		"aten::embedding_bag":         {floats(3, 2), ints(1, 4), ints(0, 2)},
		"aten::embedding_bag.padding_idx": {
			floats(3, 2), ints(1, 4), ints(0, 2), false, 0, false, nil, false, nil,
		},
		"aten::fractional_max_pool2d": {floats(1, 1, 4, 4), two, two, floats(1, 1, 2)},
		"aten::fractional_max_pool3d": {floats(1, 1, 4, 4, 4), []any{2, 2, 2}, []any{2, 2, 2}, floats(1, 1, 3)},
		"aten::grid_sampler_3d":       {floats(1, 1, 2, 2, 2), floats(1, 2, 2, 2, 3), 0, 0, false},
		"aten::gru.data":              packed(state, 3),
		"aten::gru.input":             layers(state, 3),
		"aten::gru_cell":              cell(floats(2, 2), 3),
		"aten::istft":                 {array{dtype: ndarray.Complex64, shape: []int{3, 4}, mixed: true}, 4},
		"aten::lstm.data":             packed([]any{state, state}, 4),
		"aten::lstm.input":            layers([]any{state, state}, 4),
		"aten::lstm_cell":             cell([]any{floats(2, 2), floats(2, 2)}, 4),
		"aten::rnn_relu.data":         packed(state, 1),
		"aten::rnn_relu.input":        layers(state, 1),
		"aten::rnn_tanh.data":         packed(state, 1),
		"aten::rnn_tanh.input":        layers(state, 1),
		"aten::segment_reduce":        {floats(4), "sum", ints(2, 2)},
		"aten::stft":                  {floats(16), 4, nil, nil, nil, false, nil, true},
		"aten::stft.center":           {floats(16), 4, nil, nil, nil, true, "reflect", false, nil, true},
	}[op.String()]
	if args == nil {
		return nil
	}
	for len(args) < len(op.Parameters) {
		args = append(args, omitted{})
	}
	return [][]any{args}
}
