package ops

import (
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/core"
)

// recurrentShapes makes the checks that Python's nn.RNN, nn.GRU, nn.LSTM and their
// cells make before they call the operator, which cuts its gates apart unchecked.
func recurrentShapes(g given) error {
	gates, rank := 1, 3
	if strings.Contains(g.op.Name, "gru") {
		gates = 3
	} else if strings.Contains(g.op.Name, "lstm") {
		gates = 4
	}
	weights, isCell := g.list("params"), strings.HasSuffix(g.op.Name, "_cell")
	if isCell {
		weights, rank = []any{g.array("w_ih"), g.array("w_hh")}, 2
	}
	if input := g.array("input"); input != nil && len(input.Shape()) != rank {
		return errors.Errorf("the input must have %d dimensions", rank)
	}

	states, hidden, output := g.list("hx"), 0, 0
	if state := g.array("hx"); state != nil {
		states = []any{state}
	}
	for i, state := range states {
		shape := as[*core.Array](state).Shape()
		if len(shape) != rank || shape[rank-1] == 0 {
			return errors.Errorf("hx must have %d dimensions, and some features", rank)
		}
		if hidden = shape[rank-1]; i == 0 {
			output = hidden
		}
	}
	for _, weight := range weights {
		// An LSTM's projection is the one weight that has no gates.
		shape := as[*core.Array](weight).Shape()
		if !slices.Equal(shape, []int{output, hidden}) || output == hidden {
			if len(shape) == 0 || len(shape) > 2 || shape[0] != gates*hidden {
				return errors.Errorf("a weight of shape %v does not fit %d gates of %d features", shape, gates, hidden)
			}
		}
	}
	if isCell {
		return nil
	}

	layers, directions, each := g.int("num_layers"), 1, 2
	if g.bool("bidirectional") {
		directions = 2
	}
	if g.bool("has_biases") {
		each += 2
	}
	if output != hidden {
		each++
	}
	if layers < 1 || layers > len(weights) || len(weights) != layers*directions*each {
		return errors.Errorf("%d weights do not fit %d layers of %d", len(weights), layers, directions*each)
	}
	for _, state := range states {
		if as[*core.Array](state).Shape()[0] != layers*directions {
			return errors.Errorf("hx must hold %d states, one for each layer and direction", layers*directions)
		}
	}
	if sizes := g.array("batch_sizes"); sizes != nil {
		if len(sizes.Shape()) != 1 || sizes.Len() == 0 || !sizes.Contiguous() || len(g.array("data").Shape()) != 2 {
			return errors.New("a packed sequence is a matrix, and a contiguous vector of one or more batch sizes")
		}
		return valuesWithin("batch_sizes", sizes, 1, float64(g.size("data", 0)))
	}
	return nil
}
