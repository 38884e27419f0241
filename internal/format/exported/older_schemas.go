package exported

import (
	"bytes"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/internal/compile/graph"
)

// quoteBareFloats mends the JSON of PyTorch 2.6, which writes Infinity, -Infinity and NaN without
// quotes. Later versions write them as strings.
func quoteBareFloats(data []byte) []byte {
	var mended []byte
	copied, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			inString = !inString
		case c == '\\':
			i++
		case !inString && (c == 'I' || c == '-' || c == 'N'):
			for _, word := range [...]string{"Infinity", "-Infinity", "NaN"} {
				if bytes.HasPrefix(data[i:], []byte(word)) {
					mended = append(append(mended, data[copied:i]...), `"`+word+`"`...)
					copied = i + len(word)
					i = copied - 1
					break
				}
			}
		}
	}
	if mended == nil {
		return data
	}
	return append(mended, data[copied:]...)
}

// olderHigherOrder is higherOrder for the operators that have since changed their arguments, or gone.
func olderHigherOrder(name string, in *nodeJSON) func(*scope, *graph.Node, *nodeJSON) error {
	switch {
	case name == "scan" && len(in.Inputs) == 6 && in.Inputs[3].Arg.kind == "as_int":
		return (*scope).scanAlong
	case name == "auto_functionalized":
		return func(*scope, *graph.Node, *nodeJSON) error {
			return errors.New("the file does not say which arguments this custom operator writes; export the program without run_decompositions()")
		}
	}
	return nil
}

// scanAlong reads PyTorch 2.6's scan(graph, carried values, tensors to step through, dimension,
// reverse, operands). Later versions write the moves and flips as nodes of their own.
func (s *scope) scanAlong(n *graph.Node, in *nodeJSON) error {
	graphs, lists, err := s.lists(in, 1, 3)
	if err != nil {
		return err
	}
	dim, dimErr := decode[int64](in.Inputs[3].Arg.value)
	reverse, reverseErr := decode[bool](in.Inputs[4].Arg.value)
	if dimErr != nil || reverseErr != nil {
		return errMalformed
	}
	carried, tables := lists[0], lists[1]
	for i, operand := range tables {
		table, ok := operand.(*graph.Value)
		if !ok {
			return errMalformed
		}
		if reverse {
			table = s.call(n, "aten::flip", table, graph.Ints(dim))
		}
		tables[i] = s.call(n, "aten::movedim.int", table, dim, int64(0))
	}
	if err := s.stepThrough(n, in, graphs, carried, tables, lists[2]); err != nil || !reverse {
		return err
	}
	for _, stacked := range n.Outputs[len(carried):] {
		s.names[stacked.Name] = s.call(n, "aten::flip", stacked, graph.Ints(0))
	}
	return nil
}
