package task

import (
	"encoding/binary"
	"encoding/json"

	"github.com/pkg/errors"

	"github.com/ndtorch/ndtorch/cmd/ndtorch/internal/job/sink"
	"github.com/ndtorch/ndtorch/internal/tensor"
)

// floats returns a column whose elements are those of some lists, end to end.
func floats(name string, shape []int, lists ...[]float32) sink.Column {
	return numbers(name, tensor.Type{DType: tensor.Float32, Shape: shape}, lists...)
}

func integers(name string, values []int64) sink.Column {
	return numbers(name, tensor.Type{DType: tensor.Int64, Shape: []int{len(values)}}, values)
}

func numbers[T float32 | int64](name string, t tensor.Type, lists ...[]T) sink.Column {
	c := sink.Column{Name: name, Dense: tensor.Dense{Type: t, Data: make([]byte, 0, t.Bytes())}}
	for _, list := range lists {
		c.Data, _ = binary.Append(c.Data, binary.LittleEndian, list) // Its elements have a fixed size.
	}
	return c
}

// lists returns a column with a list for each row, whose items are as its kind says.
func lists[T any](name string, kind sink.Kind, rows [][]T) (sink.Column, error) {
	texts := make([]string, len(rows))
	for i, row := range rows {
		text, err := json.Marshal(append([]T{}, row...))
		if err != nil {
			return sink.Column{}, errors.WithStack(err)
		}
		texts[i] = string(text)
	}
	return sink.TextColumn(name, kind, texts), nil
}
